"""The few operations that Numba's Python cannot spell. `jit` compiles each from its emitter."""

import functools
import itertools
from typing import Any

from treedsl.kernels.arrays import Codes, Floats

LANES = 64


def floats_at(address: int, count: int) -> Floats:
    """A read-only view of memory."""
    raise TypeError("floats_at exists only in compiled code")


def cells_at(address: int, count: int) -> Floats:
    """A view of memory that can be written to."""
    raise TypeError("cells_at exists only in compiled code")


def local_table() -> Floats:
    """Room for a 2 by 4 table in the caller's frame, which the compiler can keep in registers."""
    raise TypeError("local_table exists only in compiled code")


def add_four(address: int, values: tuple[Any, ...]) -> None:
    """Add four floats to the four at `address`, in one instruction."""
    raise TypeError("add_four exists only in compiled code")


def table_at(address: int, rows: int, columns: int) -> Floats:
    """A read-only view of memory, row by row."""
    raise TypeError("table_at exists only in compiled code")


def tuple_at(address: int, like: tuple[Any, ...]) -> tuple[Any, ...]:
    """A tuple with the types of `like`, read from a word for each number in it."""
    raise TypeError("tuple_at exists only in compiled code")


def call_at(address: int, arguments: tuple[int, int, int, int]) -> float:
    """Call a kernel of four whole numbers."""
    raise TypeError("call_at exists only in compiled code")


def count_above(keys: Codes, count: int, key: int) -> int:
    """How many of the first `count` keys exceed `key`. All LANES keys must be readable.

    This is a few vector instructions, where Numba would unroll the loop into single comparisons.
    """
    raise TypeError("count_above exists only in compiled code")


def prefetch(address: int) -> None:
    """Ask for memory to be brought into the cache. Any address is safe."""
    raise TypeError("prefetch exists only in compiled code")


@functools.cache
def compiled() -> dict[Any, Any]:
    import numba

    view = numba.types.Array(numba.float64, 1, "C", readonly=True)

    def type_floats_at(_context: Any, _address: Any, _count: Any) -> Any:
        return view(numba.intp, numba.intp), _emit_view

    def type_cells_at(_context: Any, _address: Any, _count: Any) -> Any:
        return view.copy(readonly=False)(numba.intp, numba.intp), _emit_view

    def type_local_table(_context: Any) -> Any:
        return view.copy(ndim=2, readonly=False)(), _emit_local_table

    def type_add_four(_context: Any, _address: Any, _values: Any) -> Any:
        return numba.void(numba.intp, numba.types.UniTuple(numba.float64, 4)), _emit_add_four

    def type_table_at(_context: Any, _address: Any, _rows: Any, _columns: Any) -> Any:
        return view.copy(ndim=2)(numba.intp, numba.intp, numba.intp), _emit_view

    def type_tuple_at(_context: Any, _address: Any, like: Any) -> Any:
        like = numba.types.unliteral(like)
        return like(numba.intp, like), _emit_tuple_at

    def type_call_at(_context: Any, _address: Any, _arguments: Any) -> Any:
        return numba.float64(numba.intp, numba.types.UniTuple(numba.intp, 4)), _emit_call_at

    def type_count_above(_context: Any, keys: Any, _count: Any, _key: Any) -> Any:
        return numba.uint32(keys, numba.uint64, numba.uint32), _emit_count_above

    def type_prefetch(_context: Any, _address: Any) -> Any:
        return numba.void(numba.intp), _emit_prefetch

    typers = {
        floats_at: type_floats_at,
        cells_at: type_cells_at,
        local_table: type_local_table,
        add_four: type_add_four,
        table_at: type_table_at,
        tuple_at: type_tuple_at,
        call_at: type_call_at,
        count_above: type_count_above,
        prefetch: type_prefetch,
    }
    return {stub: numba.extending.intrinsic(typer) for stub, typer in typers.items()}


def _emit_tuple_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    import numba

    address, offsets = args[0], itertools.count(0, 8)

    def read(kind: Any) -> Any:
        if isinstance(kind, numba.types.BaseTuple):
            return context.make_tuple(builder, kind, [read(part) for part in kind])
        stored = numba.float64 if kind == numba.float64 else numba.int64
        word, place = (
            context.get_value_type(stored),
            builder.add(address, address.type(next(offsets))),
        )
        return context.cast(
            builder,
            builder.load(builder.inttoptr(place, word.as_pointer()), typ=word),
            stored,
            kind,
        )

    return read(signature.return_type)


def _emit_call_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    from numba.core import cgutils

    convention, kinds = context.call_conv, (signature.return_type, list(signature.args[1]))
    function = builder.inttoptr(args[0], convention.get_function_type(*kinds).as_pointer())
    status, result = convention.call_function(
        builder, function, *kinds, cgutils.unpack_tuple(builder, args[1])
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def _emit_prefetch(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    from llvmlite import ir

    pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(function, [builder.inttoptr(args[0], pointer), flag(0), flag(2), flag(1)])
    return context.get_dummy_value()


def _emit_add_four(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    from llvmlite import ir

    vector = ir.VectorType(ir.DoubleType(), 4)
    values, pointer = vector(None), builder.inttoptr(args[0], vector.as_pointer())
    for lane in range(4):
        value = builder.extract_value(args[1], lane)
        values = builder.insert_element(values, value, ir.IntType(32)(lane))
    total = builder.fadd(builder.load(pointer, align=8, typ=vector), values)
    builder.store(total, pointer, align=8)
    return context.get_dummy_value()


def _emit_local_table(context: Any, builder: Any, signature: Any, _args: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils

    whole, room = ir.IntType(64), cgutils.alloca_once(builder, ir.DoubleType(), size=8)
    view = context.make_array(signature.return_type)(context, builder)
    shape, strides = [whole(2), whole(4)], [whole(32), whole(8)]
    context.populate_array(
        view, data=room, shape=shape, strides=strides, itemsize=whole(8), meminfo=None
    )
    return view._getvalue()


def _emit_view(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address, *shape = args
    view = context.make_array(signature.return_type)(context, builder)
    data, size = builder.inttoptr(address, view.data.type), address.type(8)
    strides = [builder.mul(length, size) for length in shape[1:]] + [size]
    context.populate_array(
        view, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return view._getvalue()


def _emit_count_above(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    from llvmlite import ir

    keys, count, key = args
    vector, bits = ir.VectorType(key.type, LANES), count.type
    data = context.make_array(signature.args[0])(context, builder, keys).data
    loaded = builder.load(builder.bitcast(data, vector.as_pointer()), align=4, typ=vector)
    single = builder.insert_element(vector(None), key, key.type(0))
    repeated = builder.shuffle_vector(single, single, vector(None))
    above = builder.bitcast(builder.icmp_unsigned(">", loaded, repeated), bits)
    return builder.trunc(
        builder.ctpop(builder.shl(above, builder.sub(bits(LANES), count))), key.type
    )
