"""What the drivers do with the lines that are not selected."""

from typing import Self

from memelm.core.arrays import Array, Values, namespace, pytree

WRITE_SCHEMES = {"half": "V/2", "third": "V/3", "floating": "floating lines"}  # and their names in print
READ_SCHEMES = (*WRITE_SCHEMES, "grounded")

# The other rows' and the other columns' voltage, per volt. For floating lines it is a first guess.
_SHARES = {"half": (1 / 2, 1 / 2), "third": (1 / 3, 2 / 3), "floating": (1 / 2, 1 / 2), "grounded": (0, 0)}


@pytree
class Bias:
    """The lines' drivers, per volt of the pulse: 1 on the selected row, and 0 on the selected columns."""

    rows: Array  # (rows,)
    cols: Array  # (cols,)
    floating: tuple[Array, Array] | None  # which rows and which columns have no driver, if any

    @classmethod
    def of(cls, scheme: str, rows: Array, cols: Array) -> Self:
        """`rows` and `cols` are true for the selected lines."""
        xp, (row_share, col_share) = namespace(rows, cols), _SHARES[scheme]
        floating = (~rows, ~cols) if scheme == "floating" else None
        return cls(xp.where(rows, 1.0, row_share), xp.where(cols, 0.0, col_share), floating)

    def applied(self, voltage: Values) -> Array:
        """What each cell would get through ideal wires, (rows, cols)."""
        return voltage * (self.rows[:, None] - self.cols)


def check_scheme(scheme: object, known: tuple[str, ...] = tuple(WRITE_SCHEMES)) -> None:
    if not isinstance(scheme, str) or scheme not in known:
        raise ValueError(f"scheme must be one of {', '.join(known)}; got {scheme!r}.")
