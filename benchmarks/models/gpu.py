"""Chips and images a second on a GPU, where studies run in batches. CrossSim needs CuPy there."""

import os
import sys

import jax

import memelm
from benchmarks import digits
from benchmarks.networks.shared import WIRED, task
from benchmarks.networks.speed import CASES, EXAMPLE, crosssim_resnet
from benchmarks.timing import best_time, show


def seconds(model, design, split, n_chips):
    return best_time(lambda: memelm.monte_carlo(model, design, *split, n_chips, strategies="per_chip"), 1)


def speed_up(resnet, device, peer_images=64):
    """Over CrossSim, for the images of one chip with wires."""
    keys, theirs, *_ = CASES["1 Ω wires, 144-row tiles"]
    model = memelm.NetworkClassifier(resnet.path, hardware=EXAMPLE.updated(keys).chip()).fit(
        resnet.X, resnet.y
    )
    peer, few = crosssim_resnet(theirs, device), resnet.X_test[:peer_images]
    ours = best_time(lambda: model.predict(resnet.X_test), 1) / len(resnet.X_test)
    return best_time(lambda: peer(few), 1) / len(few) / ours


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # which leaves memory for CrossSim
    if jax.default_backend() == "cpu":
        sys.exit('Skipped: JAX finds no GPU. Install it with pip install ".[cuda]".')
    print(jax.devices()[0].device_kind)
    for name, alpha in {"a fixed alpha": 0.1, "alpha tuned on each chip": "auto"}.items():
        rate = 4096 / seconds(digits.elm(alpha=alpha), memelm.Design.preset(), digits.split(), 4096)
        show(f"Digits on the default design, {name}", rate, at_least=2000, unit="/s")
    resnet = task()
    rate = 64 * len(resnet.X_test) / seconds(memelm.NetworkClassifier(resnet.path), WIRED, resnet.split, 64)
    show("ResNet-20's images with wires, making and adapting each chip", rate, at_least=30_000, unit="/s")
    show(
        "One chip's images, against CrossSim on the same card",
        speed_up(resnet, "cuda"),
        at_least=100,
        unit="x",
    )
