"""The [neuron] table of a design."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from memelm.devices.dynamic.memristor import Drive
from memelm.hardware.neurons.base import Neuron
from memelm.hardware.neurons.behavioural import BehaviouralNeuron
from memelm.hardware.neurons.memristor import Reading
from memelm.hardware.neurons.pulse_sizing import calibrated_neuron
from memelm.hardware.tables.curve import CurveDesign
from memelm.hardware.tables.memristor import MemristorDesign
from memelm.hardware.tables.quantities import OHMS, PulseSeconds, SupplyVolts, Volts, at_most
from memelm.hardware.tables.subcircuit import NeuronSubcircuit
from memelm.hardware.tables.table import NonNegative

State = Annotated[float, Field(gt=0, lt=1, strict=True)]
SeriesOhms = Annotated[NonNegative, at_most(1e9, OHMS)]


class NeuronDesign(MemristorDesign):
    """The memristor that computes the activation. Without this table it is the textbook HP device."""

    drive: Drive | None = None
    """ "charge" drives it with a current, "flux" with a voltage. By default "flux" if it has a threshold."""
    connection: Literal["reversed", "normal"] = "reversed"
    """Reversed gives a rising curve, normal a falling one."""
    initial_state: State | None = None
    """The state after a reset. By default 0.201005 or, with a threshold, 0.01 from the end that it leaves.
    A reversed "gap" starts from 1."""
    final_state: State | None = None
    """With a threshold, the state that reads as full scale. By default 0.01 from the other end."""
    supply: SupplyVolts = 3.3
    """V, the most that the pulse may put across the device and its resistor. A higher pulse is clipped."""
    r_series: SeriesOhms | None = None
    """Ω, in series during a pulse. By default none, or for "gap" a tenth of its on resistance."""
    pulse_width: PulseSeconds | None = None
    """s. Left out, it is the shortest that the supply and the model allow."""
    read_voltage: Volts | None = None
    """V, at which the device is read. By default 0.1, or half the threshold if that is less."""
    reading: Reading | None = None
    """The output is linear in "resistance" or "conductance". By default, whichever follows the state."""
    curve: CurveDesign | None = None
    """A measured curve in place of the memristor."""
    subcircuit: NeuronSubcircuit | None = None
    """Your own SPICE subcircuit in place of the memristor."""
    stand_in: StrictBool = False
    """Whether a model's own activation, or column ADCs, may take this neuron's place."""
    note: str | None = None
    """A sentence on what is assumed of this neuron, which every estimate and report repeats."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        for key in ("subcircuit", "curve"):
            if getattr(self, key) and (others := sorted(self.model_fields_set - {key, "stand_in", "note"})):
                raise ValueError(
                    f"A {key} replaces the memristor, so {others[0]} would have no effect. Remove it."
                )
        if not self.subcircuit:  # that takes ngspice
            self.build()
        return self

    def build(self) -> Neuron:
        if self.curve:
            return BehaviouralNeuron(self.curve.build())
        if self.subcircuit:
            return self.subcircuit.build()
        return calibrated_neuron(
            self.memristor(),
            polarity=-1 if self.connection == "reversed" else 1,
            drive=self.drive,
            supply=self.supply,
            width=self.pulse_width,
            initial_state=self.initial_state,
            final_state=self.final_state,
            read_voltage=self.read_voltage,
            reading=self.reading,
            r_series=self.r_series,
        )
