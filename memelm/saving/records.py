"""Classes that work in one form and are stored in another, so that their insides are free to change."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from memelm.devices.subcircuit import UserSubcircuit
from memelm.hardware.neurons.user_circuit import Wiring
from memelm.models.costs.networks import Inputs, Networks
from memelm.models.costs.rprop import Weights
from memelm.models.elm.sums import Sums
from memelm.models.readout.gram import Gram


class Record(NamedTuple):
    """The names of the stored values, which are the format, and the ways to and from those values."""

    names: str
    values: Callable[[Any], tuple[object, ...]]
    build: Callable[..., object]


def _sums(sums: Sums) -> tuple[object, ...]:
    return sums.gram.hidden, sums.gram.targets, sums.totals, sums.squares, sums.count


def _networks(networks: Networks) -> tuple[object, ...]:
    inputs, weights = networks.inputs, networks.weights
    scale = inputs.centre, inputs.gain, inputs.soften
    ramps = inputs.ramp_features, inputs.ramp_edges, inputs.ramp_means
    return *scale, *ramps, inputs.warp, weights.hidden, weights.output, weights.bias, networks.classic


RECORDS = {
    # These two hold text that goes into netlists, and their constructors check it.
    UserSubcircuit: Record("text name parameters", attrgetter("text", "name", "parameters"), UserSubcircuit),
    Wiring: Record("circuit pins clock_voltage", attrgetter("circuit", "pins", "clock_voltage"), Wiring),
    Sums: Record(
        "gram moments totals squares count",
        _sums,
        lambda gram, moments, *totals: Sums(Gram(gram, moments), *totals),
    ),
    Networks: Record(
        "centre gain soften ramp_features ramp_edges ramp_means warp hidden output bias classic",
        _networks,
        lambda *values: Networks(Inputs(*values[:7]), Weights(*values[7:10]), values[10]),
    ),
}
