"""Turns plain functions into machine code on first use.

A kernel is an ordinary function. Compiling it copies it, and every function of ours that it calls,
with some global names bound to other values. That is how one scan is specialised to each criterion.
Numba's disk cache misses on closures over compiled functions, but not on these copies.
"""

import functools
import hashlib
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

from treedsl.kernels import intrinsics
from treedsl.kernels.arrays import Ints
from treedsl.kernels.intrinsics import floats_at

P = ParamSpec("P")
R = TypeVar("R")

_compiling = threading.RLock()
_IMPORT = re.compile(r"^from treedsl\.kernels(?:\.| import )(\w+)", re.MULTILINE)


def cell(layout: Ints, column: int, row: int) -> Any:
    """One value of a table whose `layout` holds each column's address and stride.

    Going by address lets one kernel read arrays of any layout, and frames, without a copy.
    """
    return floats_at(layout[column, 0] + layout[column, 1] * row, 1)[0]


class Kernel(Generic[P, R]):
    """A function that compiles for the argument types of its first call, and releases the GIL."""

    def __init__(self, function: Callable[P, R], **bindings: Any) -> None:
        self.function = function
        self.bindings = bindings
        self._compiled: Any = None
        self._address = 0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self._compiled or self._ready(args))(*args)  # type: ignore[no-any-return]

    def address(self, *args: Any) -> int:
        """Of its machine code for arguments like these, for `intrinsics.call_at`."""
        if not self._address:
            (compiled,) = self._ready(args).overloads.values()
            self._address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        return self._address

    def _ready(self, args: tuple[Any, ...]) -> Any:
        if self._compiled is None:
            with _compiling:
                self._compiled = self._compiled or self._compile(args)
        return self._compiled

    def _compile(self, args: tuple[Any, ...]) -> Any:
        import numba

        signature = tuple(_read_only(numba.typeof(arg), name) for arg, name in self._named(args))
        functions = [value for value in self.bindings.values() if callable(value)]
        # Nothing tells us when a user's function has changed, so it is never cached.
        if all(map(_is_ours, functions)):
            for damaged in (False, True):
                try:
                    return self._dispatcher(signature, cache=True, flush=damaged)
                except numba.core.errors.NumbaError:
                    raise
                except Exception:  # An unwritable or damaged cache may only cost a compile.
                    continue
        return self._dispatcher(signature, cache=False, flush=False)

    def _named(self, args: tuple[Any, ...]) -> Any:
        return zip(args, self.function.__code__.co_varnames, strict=False)

    def _dispatcher(self, signature: Any, *, cache: bool, flush: bool) -> Any:
        # Numba watches only a kernel's own file, and links cached functions by name. So the name
        # carries a digest of all that the machine code depends on.
        variant = [getattr(value, "__qualname__", value) for value in self.bindings.values()]
        functions = filter(_is_ours, [self.function, *filter(callable, self.bindings.values())])
        modules = frozenset(["jit", *(f.__module__.rpartition(".")[2] for f in functions)])
        tag = hashlib.sha256(repr((_source_digest(modules), variant)).encode()).hexdigest()[:12]
        dispatcher = _Copier(self.bindings, tag).copy(self.function, nogil=True, cache=cache)
        if flush:
            dispatcher.recompile()
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher


def _read_only(kind: Any, name: str) -> Any:
    # A tree's own arrays are read-only and the grower's are not; one version serves both.
    return kind.copy(readonly=True) if name in ("steps", "offsets", "branches") else kind


class _Copier:
    def __init__(self, bindings: Mapping[str, Any], tag: str) -> None:
        self.bindings = bindings
        self.tag = tag
        self.copies = dict(intrinsics.compiled())

    def copy(self, function: Any, **options: Any) -> Any:
        import numba

        ours = _is_ours(function)
        names = dict(function.__globals__)
        copy = FunctionType(
            function.__code__, names, None, function.__defaults__, function.__closure__
        )
        copy.__qualname__ = f"{function.__name__}_{self.tag}" if ours else function.__qualname__
        options = options or {
            "forceinline": True,
            "no_cpython_wrapper": True,
            "pipeline_class": _for_inlining(),
        }
        # Our loops allocate nothing, so they do without reference counts; users' functions may.
        options |= {"_nrt": not ours, "no_cfunc_wrapper": True}
        self.copies[function] = numba.njit(error_model="numpy", **options)(copy)
        if ours:
            _ignore_literals(self.copies[function])
        for name in function.__code__.co_names:
            bound = ours and name in self.bindings
            value = self.bindings[name] if bound else names.get(name)
            value = value.function if isinstance(value, Kernel) else value
            if isinstance(value, FunctionType) and (
                bound or _is_ours(value) or value.__module__ == function.__module__
            ):
                names[name] = self.copies.get(value) or self.copy(value)
            elif bound:
                names[name] = value
        return self.copies[function]


def _ignore_literals(dispatcher: Any) -> None:
    """Numba would compile a helper again for each constant that it is passed."""
    from numba.core.types.misc import unliteral

    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)


def _is_ours(function: Any) -> bool:
    return str(function.__module__).startswith(f"{__package__}.")


@functools.cache
def _source_digest(modules: frozenset[str]) -> str:
    """Of some of this package's modules, and all those in it that they import."""
    texts = [(Path(__file__).parent / f"{name}.py").read_text("utf-8") for name in sorted(modules)]
    imported = modules.union(_IMPORT.findall("".join(texts)))
    if imported != modules:
        return _source_digest(imported)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


@functools.cache
def _for_inlining() -> Any:
    """A compiler for helpers, which leaves optimising them to the kernel that inlines them.

    Optimised alone, a loop over two classes is set in its general form before its length is known;
    and the work is done again at each level of calls.
    """
    from numba.core.compiler import Compiler

    class ForInlining(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            library = self.state.targetctx.codegen().create_library(function.__qualname__)
            library._optimize_final_module = lambda: None
            self.state.library = library
            return super().compile_extra(function)

    return ForInlining
