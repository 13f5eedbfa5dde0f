"""One memristor array, with its wires."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from memelm.core.accelerator import quick_jit
from memelm.core.arrays import WIDE_VECTORS, Array, Values, float64, is_traced
from memelm.core.blas import serial_blas
from memelm.core.limits import MAX_ARRAY_CELLS, require_at_most, require_memory
from memelm.devices.iv import IV
from memelm.hardware.array.settling import Capacitance, settling_time
from memelm.hardware.array.solvers.linear import admittance_matrix, transfer_matrix
from memelm.hardware.array.solvers.nonlinear import (
    Currents,
    nonlinear_currents,
    on_all_cores,
    require_converged,
)
from memelm.hardware.array.wires import Wires


@jax.tree_util.register_pytree_node_class
class Crossbar:
    """An array of cells between row and column wires, solved exactly.

    The drivers are at column 0, and the sense nodes below the last row:

        v[0] -- r_driver -- r_row --+-- r_row --+    (open)
                                     G           G
        v[1] -- r_driver -- r_row --+|- r_row --+|   r_col lies between neighbouring cells
                                     G           G
                              r_col + r_sense    ...
                                     0 V         0 V

    Parameters
    ----------
    conductance : array, (rows, cols)
        Siemens. Zero is an open cell.
    r_row, r_col, r_driver, r_sense : float
        Ohms. `r_row` and `r_col` are per cell. Any may be zero.
    iv : SinhIV, PolynomialIV, DeviceIV or None
        The cells' law. None is Ohm's, which makes the array one matrix; any other is solved for each vector.
    r_access : float
        Ohms in series with each cell, as of a 1T1R cell's transistor.

    Examples
    --------
    >>> import memelm
    >>> array = memelm.Crossbar([[100e-6, 10e-6], [20e-6, 50e-6]], r_row=2.5, r_col=2.5)
    >>> (array.currents([[0.2, 0.1]]) * 1e6).round(2)  # µA, of 22 and 7 with no wires
    array([[21.98,  7.  ]])
    """

    # Kept once found. On Python 3.11, cached_property would make all arrays share one lock.
    _transfer: Array | None = None
    _admittance: Array | None = None

    def __init__(
        self,
        conductance: ArrayLike,
        r_row: Values = 0.0,
        r_col: Values = 0.0,
        r_driver: Values = 0.0,
        r_sense: Values = 0.0,
        *,
        iv: IV | None = None,
        r_access: Values = 0.0,
    ) -> None:
        self.conductance = _checked(conductance, "conductance")
        if self.conductance.ndim != 2 or not self.conductance.size:
            raise ValueError(f"conductance must have shape (rows, cols); got {self.conductance.shape}.")
        require_at_most(self.conductance.size, MAX_ARRAY_CELLS, "cells in one array", "Split it into tiles.")
        self.wires, self.iv = checked_wires(r_row, r_col, r_driver, r_sense, r_access), iv
        if iv is not None:
            if not isinstance(iv, IV):
                raise ValueError(f"iv must be a law such as SinhIV(0.25) or DeviceIV(device); got {iv!r}.")
            iv.check()

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, cols)."""
        rows, cols = self.conductance.shape
        return rows, cols

    @property
    def transfer(self) -> Array:
        """The matrix in siemens, (rows, cols), that takes row voltages to column currents."""
        if self.iv is not None:
            raise ValueError("An array of nonlinear cells is not a matrix. Use currents(voltages).")
        if is_traced(self):
            return transfer_matrix(self.conductance, self.wires)
        if not self.wires.resist:
            return self.conductance
        if self._transfer is None:
            with serial_blas(min(self.shape)):
                self._transfer = _solved_transfer(self.conductance, self.wires)
        return self._transfer

    def currents(self, voltages: ArrayLike) -> Array:
        """Solve the array for each input vector.

        Parameters
        ----------
        voltages : array, (n, rows) or (rows,)
            Volts on the rows.

        Returns
        -------
        array, (n, cols) or (cols,)
            Amperes into the sense nodes.
        """
        voltages = self.check_voltages(voltages)
        return _apply(voltages, self.transfer) if self.iv is None else self._solve(voltages).cols

    def row_currents(self, voltages: ArrayLike) -> Array:
        """Amperes out of each row's source, (n, rows), for volts on the rows, (n, rows)."""
        voltages = self.check_voltages(voltages)
        if self.iv is not None:
            return self._solve(voltages).rows
        if is_traced(self):
            return _apply(voltages, admittance_matrix(self.conductance, self.wires))
        if not self.wires.resist:
            return voltages * self.conductance.sum(axis=1)
        if self._admittance is None:
            rows = self.shape[0]
            require_memory(64 * rows**2, f"The power of an array of {rows:,} rows", "Split it into tiles.")
            with serial_blas(rows):
                self._admittance = float64(admittance_matrix)(self.conductance, self.wires)
        return _apply(voltages, self._admittance)

    def power(self, voltages: ArrayLike) -> Array:
        """Watts that the row sources deliver, and so that cells and wires turn into heat, (n,)."""
        voltages = self.check_voltages(voltages)
        return (self.row_currents(voltages) * voltages).sum(axis=-1)

    def settling_time(
        self,
        c_row: float = 0.0,
        c_col: float = 0.0,
        c_cell: float = 0.0,
        *,
        tolerance: float = 0.01,
        r_feedback: ArrayLike | None = None,
        gain_bandwidth: float | None = None,
    ) -> float:
        """Seconds from a step on all rows until every column stays within `tolerance` of its final value.

        Parameters
        ----------
        c_row, c_col, c_cell : float
            Farads: from each wire to ground, per cell, and across each cell.
        tolerance : float
            A share of each column's own final value.
        r_feedback : float or array, (cols,)
            Ohms, round each column's amplifier.
        gain_bandwidth : float or None
            Hz, of those amplifiers. With None the columns end in ideal virtual grounds.
        """
        if self.iv is not None:
            raise ValueError("settling_time takes linear cells. Leave out iv for an estimate.")
        if not 0 < tolerance < 1:
            raise ValueError(f"tolerance must lie between 0 and 1; got {tolerance}.")
        if gain_bandwidth is not None and not gain_bandwidth > 0:
            raise ValueError(f"gain_bandwidth must be positive; got {gain_bandwidth}.")
        ohms = None if r_feedback is None else np.asarray(_checked(r_feedback, "r_feedback"))
        if ohms is not None and ohms.shape not in ((), self.shape[1:]):
            raise ValueError(
                f"r_feedback must be one number, or one for each of the {self.shape[1]} columns."
            )
        farads = _checked_numbers(Capacitance(c_row, c_col, c_cell)._asdict())
        capacitance = Capacitance(*map(float, farads.values()))
        return settling_time(self.conductance, self.wires, capacitance, tolerance, ohms, gain_bandwidth)

    def _solve(self, voltages: Array) -> Currents:
        assert self.iv is not None
        wires, side = self.wires if self.wires.resist else None, max(self.shape)
        if wires is not None:
            require_memory(
                48 * side**2, f"A nonlinear array with {side:,} cells on a wire", "Split it into tiles."
            )
        solve = nonlinear_currents if is_traced(self) or isinstance(voltages, jax.Array) else on_all_cores
        found = solve(self.conductance, wires, self.iv, voltages.reshape(-1, self.shape[0]))
        require_converged(found.cols)
        return Currents(*(part.reshape(*voltages.shape[:-1], part.shape[1]) for part in found))

    def check_voltages(self, voltages: ArrayLike) -> Array:
        voltages = voltages if isinstance(voltages, jax.Array) else np.asarray(voltages)
        if voltages.shape[-1:] != self.shape[:1]:
            raise ValueError(f"voltages must have shape (n, {self.shape[0]}); got {voltages.shape}.")
        if not is_traced(voltages) and not np.isfinite(voltages).all():
            raise ValueError("voltages must be finite.")
        return voltages

    def tree_flatten(self) -> tuple[tuple[Array, Wires, IV | None], None]:
        return (self.conductance, self.wires, self.iv), None

    @classmethod
    def tree_unflatten(cls, _: None, parts: tuple[Array, Wires, IV | None]) -> Self:
        crossbar = cls.__new__(cls)
        crossbar.conductance, crossbar.wires, crossbar.iv = parts
        return crossbar


def checked_wires(*ohms: Values) -> Wires:
    return Wires(**_checked_numbers(vars(Wires(*ohms))))


def _checked_numbers(named: dict[str, Values]) -> dict[str, Array]:
    for name, value in named.items():
        if np.ndim(value):
            raise ValueError(f"{name} must be one number; got shape {np.shape(value)}.")
    return {name: _checked(value, name) for name, value in named.items()}


_solved_transfer = float64(quick_jit(WIDE_VECTORS)(transfer_matrix))


def _apply(voltages: Array, matrix: Array) -> Array:
    currents = (_product if isinstance(voltages, jax.Array) else float64(_product))(voltages, matrix)
    return currents.copy() if isinstance(currents, np.ndarray) else currents  # NumPy's view is read-only


@jax.jit
def _product(voltages: Array, transfer: Array) -> jax.Array:
    return jnp.matmul(voltages, transfer, precision="highest")


def _checked(values: ArrayLike, name: str) -> Array:
    """A read-only copy, since the reduction is kept. Traced values cannot be checked."""
    if isinstance(values, jax.core.Tracer):
        return values
    values = np.asarray(values)
    values = values.astype(np.float32 if values.dtype == np.float32 else np.float64)
    if not (valid := (values >= 0) & (values < np.inf)).all():
        place = f" at {tuple(np.argwhere(~valid)[0].tolist())}" if values.ndim else ""
        raise ValueError(f"{name} must be finite and not negative; found {values[~valid][0]}{place}.")
    values.flags.writeable = False
    return values
