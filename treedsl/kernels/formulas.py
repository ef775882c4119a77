"""Works out the formulas of model leaves."""

from treedsl.kernels.arrays import Floats, Ints, signed
from treedsl.kernels.jit import Kernel, cell

# A term's parts. With a level, it is the coefficient where the column has that level, and else 0.
COLUMN, COEFFICIENT, FILL, LEVEL = range(4)


@Kernel
def evaluate(
    intercepts: Floats,
    offsets: Ints,
    terms: Floats,
    layout: Ints,
    rows: Ints,
    leaves: Ints,
    out: Floats,
) -> None:
    """Fill `out` [row, part]. Formula `leaf * parts + part` has `terms` between two `offsets`."""
    for i in range(len(rows)):
        for part in range(out.shape[1]):
            formula = leaves[i] * out.shape[1] + part
            total = intercepts[formula]
            for term in terms[offsets[formula] : offsets[formula + 1]]:
                value = cell(layout, signed(term[COLUMN]), rows[i])
                if term[LEVEL] == term[LEVEL]:
                    value = 1.0 * (value == term[LEVEL])
                total += term[COEFFICIENT] * (value if value - value == 0.0 else term[FILL])
            out[i, part] = total
