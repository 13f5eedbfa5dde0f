"""The only classes that a model file can hold. Files know them by name, so a class may change its module.

Their fields are the format, unless records.py gives them another.
"""

from importlib import import_module

# Their values are written into netlists, so a file may give them only numbers and single words.
_CIRCUIT = {
    "core.activations": "Gaussian Linear Logistic ReLU Sine Tanh",
    "core.blueprint": "Blueprint",
    "core.blueprint.scale": "Scale",
    "core.blueprint.warp": "Warp",
    "core.measured": "MeasuredActivation",
    "devices.dynamic.extended": "Extended",
    "devices.dynamic.gap": "Gap",
    "devices.dynamic.hp": "HP",
    "devices.dynamic.vteam": "VTEAM",
    "devices.dynamic.windows": "Biolek Joglekar Prodromakis",
    "devices.dynamic.yakopcic": "Yakopcic",
    "devices.iv": "DeviceIV PolynomialIV SinhIV",
    "devices.subcircuit": "SubcircuitIV UserSubcircuit",  # the text is checked anew: see records.py
    "hardware.array.mapping": "Offset Pairs TwoArrays",
    "hardware.array.noise_floor": "NoiseFloor",
    "hardware.array.weight_slices": "Sliced",
    "hardware.array.tiles": "TiledArray",
    "hardware.array.wires": "Wires",
    "hardware.chip": "Chip",
    "hardware.design": "Design",
    "hardware.layer": "ChipLayer",
    "hardware.neurons.bank": "NeuronBank",
    "hardware.neurons.user_circuit": "Wiring",
    "hardware.periphery.amplifiers": "Amplifiers Clipped",
    "hardware.periphery.converters": "ColumnADCs Quantiser",
    "hardware.periphery.drivers": "Drivers InputSlices",
    "hardware.programming.write_verify": "WriteLog",
    "spice.in_the_loop": "Ngspice NgspiceLayer",
}
_WITH_TEXT = {
    "hardware.bench.bench": "Bench BenchLayer",
    "models.codec": "ELMImageCodec",
    "models.costs.hvdm": "HVDM",
    "models.costs.mlp": "CostSensitiveMLP",
    "models.costs.networks": "Networks",
    "models.costs.ovo": "CostSensitiveOVO",
    "models.elm.boosted": "BoostedLabelWeightedELM BoostedWeightedELM",
    "models.elm.ensemble": "StratifiedEnsembleELM",
    "models.elm.label_weighted": "LabelWeightedELM",
    "models.elm.monotonic": "MonotonicELM",
    "models.elm.plain": "ELMClassifier ELMRegressor",
    "models.elm.sums": "Sums",
    "models.encoding": "Encoding Numeric OneHot Ordinal",
    "models.knn.dynamic": "DynamicWeightedMLkNN",
    "models.knn.feature_weights": "Weighting",
    "models.knn.mlknn": "MLkNN",
    "models.networks.classifier": "NetworkClassifier",
    "models.networks.network": "Network Onnx Perceptron",
    "models.ordinal.rules": "OLM OSDL",
    "models.ordinal.trees": "REMT RankTree",
    "models.readout.linear": "Readout Vote",
    "models.readout.on_hardware": "BuiltReadout",
    "readers.datasets.examples": "Scaling",
    "readers.datasets.schema": "Schema",
}
MODULES = {
    name: f"memelm.{module}" for module, names in (_CIRCUIT | _WITH_TEXT).items() for name in names.split()
}


def is_listed(cls: type) -> bool:
    return MODULES.get(cls.__name__) == cls.__module__ or cls in neurons().values()


def holds_text(cls: type) -> bool:
    return cls.__module__.removeprefix("memelm.") in _WITH_TEXT


def class_named(name: str) -> type:
    if name in MODULES:
        return getattr(import_module(MODULES[name]), name)
    if name not in neurons():
        raise ValueError(f"it holds a {name[:60]!r}, which this version of memelm does not know")
    return neurons()[name]


def neurons() -> dict[str, type]:
    """Every neuron that a design can build is a part of a circuit too."""
    base = import_module("memelm.hardware.tables.neuron").Neuron
    return {cls.__name__: cls for cls in base.__subclasses__() if cls.__module__.startswith("memelm.")}
