"""The neuron that is the user's own subcircuit."""

from dataclasses import dataclass

import numpy as np

from memelm.core.arrays import Array, Values, pytree, static
from memelm.core.measured import MeasuredActivation
from memelm.core.units import si
from memelm.devices.subcircuit import UserSubcircuit
from memelm.hardware.line_items import Part, Rating
from memelm.hardware.neurons.base import NOMINAL, Deviation, Neuron, Operation, Subcircuit

ROLES = ("input", "output", "pulse", "reset")


@dataclass(frozen=True)
class Wiring:
    """A subcircuit, and what each of its pins meets: one of `ROLES`, or a supply of so many volts."""

    circuit: UserSubcircuit
    pins: tuple[str | float, ...]
    clock_voltage: float

    def __post_init__(self) -> None:
        for role in self.pins:
            if isinstance(role, str) and role not in ROLES:
                raise ValueError(f"a pin takes a supply's volts or one of {', '.join(ROLES)}; got {role!r}.")

    @property
    def supplies(self) -> dict[str, float]:
        """Volts, by the node's name."""
        return {f"supply{n}": float(role) for n, role in enumerate(self.pins) if not isinstance(role, str)}

    def lines(self) -> list[str]:
        """From the node input to the node output, under the clocks pulse and reset, which are 0 or 1 V."""
        clocks = [role for role in ("pulse", "reset") if role in self.pins]
        nodes = [
            f"{role}_level" if role in clocks else role if isinstance(role, str) else f"supply{n}"
            for n, role in enumerate(self.pins)
        ]
        return [
            *self.circuit.lines("neuron_", nodes),
            *(f"V{node} {node} 0 {volts!r}" for node, volts in self.supplies.items()),
            *(f"E{clock} {clock}_level 0 {clock} 0 {float(self.clock_voltage)!r}" for clock in clocks),
        ]


@pytree
class SubcircuitNeuron(Neuron):
    """JAX reads the curve that ngspice measured on a subcircuit. A netlist holds the subcircuit itself."""

    curve: MeasuredActivation
    sweep: Array  # V, the least and the greatest input
    energies: Array  # J from the supplies in one inference, at even steps over the sweep
    width: float  # s
    wiring: Wiring = static()

    def __call__(self, z: Array, deviation: Deviation = NOMINAL) -> Array:
        return self.curve(deviation.speed * z - deviation.reset) * deviation.resistance

    @property
    def direction(self) -> Values:
        return self.curve.direction

    @property
    def duration(self) -> float:
        return float(self.width)

    @property
    def wears(self) -> bool:
        return "pulse" in self.wiring.pins

    @property
    def time_steps(self) -> int:
        return time_steps(self.wiring)

    def instance(self, deviation: Deviation) -> dict[str, Values]:
        # With a prefix, since the user's own parameters share their scope.
        return {f"neuron_{name}": value for name, value in super().instance(deviation).items()}

    def subcircuit(self, index: int) -> Subcircuit:
        names = (f"neuron_{name}" for name in ("least", "most", "centre", "unit", "lowest", "swing"))
        values = (*self.sweep, *self.curve.input_scale, *self.curve.output_scale)
        drive = "neuron_centre+neuron_unit*(neuron_speed*v(z)-neuron_offset)"
        lines = [
            *self.wiring.lines(),
            "* An ideal driver makes volts of z, and h is the output as a share of its swing.",
            f"Bdrive input 0 v=max(neuron_least,min(neuron_most,{drive}))",
            "Bread h 0 v=neuron_r_scale*(v(output)-neuron_lowest)/neuron_swing",
        ]
        return Subcircuit(lines, dict(zip(names, values, strict=True)))

    def _inputs(self, z: np.ndarray) -> np.ndarray:
        centre, unit = np.asarray(self.curve.input_scale)
        return centre + unit * z

    def costs(self, z: np.ndarray, speed: Values, operation: Operation) -> list[Part]:
        points = np.linspace(self.sweep[0], self.sweep[1], len(self.energies))
        joules = np.interp(self._inputs(np.asarray(speed * z)), points, self.energies).sum(axis=1).mean()
        return [Part("Neurons: supplies", float(joules), 1.5 * self.duration, 0.0, "solved", "assumed")]

    def ratings(self, z: np.ndarray, transimpedance: float, operation: Operation) -> list[Rating]:
        (centre, unit), (lowest, swing) = self.curve.input_scale.tolist(), self.curve.output_scale.tolist()
        inputs, (least, most) = self._inputs(z), self.sweep.tolist()
        side = "within" if least <= inputs.min() and inputs.max() <= most else "CLIPPED to"
        return [
            Rating(
                "Neuron input bias", centre, "V", f"inputs are {side} {si(least, 'V')} to {si(most, 'V')}"
            ),
            Rating("Neuron input gain", unit * transimpedance, "V/A", "per ampere of difference current"),
            Rating("Neuron output, low", lowest, "V", "reads as 0"),
            Rating("Neuron output, high", lowest + swing, "V", "reads as 1"),
        ]

    def describe(self) -> list[str]:
        return ["your subcircuit", self.wiring.circuit.name[:24], f"driven for {si(self.width, 's')}"]


def time_steps(wiring: Wiring) -> int:
    """Without a pulse, only the value that it settles to matters."""
    return 500 if "pulse" in wiring.pins else 20
