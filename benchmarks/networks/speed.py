"""ResNet-20's CPU time per image, beside CrossSim 3.2 in the setting of its own example.

That is pairs of 1 to 100 µS cells in two arrays, and 8-bit weights, inputs and ADCs. Both sides add 5 %
programming error. CrossSim is looked for in peers/cross-sim, beside the folder of public data.
"""

import os
import sys
import time

import numpy as np

import memelm
from benchmarks.networks.shared import find_crosssim, task
from benchmarks.timing import show

EXAMPLE = memelm.Design(
    device={"levels": 128},
    variation={"programming_sigma": 0.05},
    array={"mapping": "two-arrays", "tile_rows": 1152},
    converters={"dac_bits": 8, "column_adc_bits": 8},
)
# Our keys, CrossSim's, how many images it is given, and the speed-up to reach.
CASES = {
    "No wires": ({}, {}, 256, 8),
    "Input slices": (
        {"converters.input_slices": 8},
        {"input_bitslicing": True, "adc_per_ibit": True},
        16,
        40,
    ),
    "2 % read noise": (
        {"variation.read_sigma": 0.02},
        {"noise_model": "generic", "alpha_noise": 0.02, "proportional_noise": True},
        4,
        250,
    ),
    "1 Ω wires, 144-row tiles": (
        {"array.r_row": 1.0, "array.r_col": 1.0, "array.tile_rows": 144},
        {"Rp_row": 1.0, "Rp_col": 1.0, "NrowsMax": 144},
        2,
        5000,
    ),
}


def crosssim_resnet(changes, device="cpu"):
    sys.path.insert(0, str(example := find_crosssim() / "resnet20"))
    import torch
    from build_resnet_cifar10 import ResNet_cifar10
    from dnn_inference_params import dnn_inference_params
    from simulator.algorithms.dnn.torch.convert import from_torch

    network = ResNet_cifar10(3)
    network.load_state_dict(torch.load(example / "resnet20_cifar10.pth", map_location="cpu"))
    setting = {
        "Rmin": 1e4,
        "Rmax": 1e6,
        "infinite_on_off_ratio": False,
        "NrowsMax": 1152,
        "digital_bias": True,
    }
    setting |= {
        "useGPU": device != "cpu",
        "drift_model": "none",
        "weight_bits": 8,
        "error_model": "generic",
        "alpha_error": 0.05,
        "proportional_error": True,
    }
    inputs = np.load(example / "input_limits_ResNet20.npy")
    outputs = np.load(example / f"adc_limits_ResNet20_balanced{'_ibits' * ('adc_per_ibit' in changes)}.npy")
    layers = [
        dnn_inference_params(
            **setting | changes, positiveInputsOnly=k > 0, input_range=ends, adc_range=outputs[k]
        )
        for k, ends in enumerate(inputs)
    ]
    analogue = from_torch(network.to(device).eval(), layers, fuse_batchnorm=True, bias_rows=0).eval()

    def predict(X):
        with torch.no_grad():
            batches = torch.from_numpy(X).to(device).split(64)
            return torch.cat([analogue(batch) for batch in batches]).argmax(1).cpu().numpy()

    return predict


def cpu_per_image(predict, X, y, repeats):
    """The least CPU seconds of some calls, and the accuracy."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        predicted = predict(X)
        times.append(time.process_time() - start)
    return min(times) / len(X), np.mean(predicted == y)


if __name__ == "__main__":
    from threadpoolctl import threadpool_limits

    # Both get one core. A second thread only adds to CPU time, most of all where two share a core.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    path, X, y, X_test, y_test = task()
    for name, (ours, theirs, count, target) in CASES.items():
        model = memelm.NetworkClassifier(path, hardware=EXAMPLE.updated(ours).chip()).fit(X, y)
        seconds, accuracy = cpu_per_image(model.predict, X_test[:512], y_test[:512], 3)
        peer = crosssim_resnet(theirs)
        with threadpool_limits(1):
            peer_seconds, peer_accuracy = cpu_per_image(peer, X_test[:count], y_test[:count], 2)
        show(f"{name}: memelm, accuracy {accuracy:.3f} on 512 images", 1e3 * seconds, unit="ms")
        show(f"{name}: CrossSim, accuracy {peer_accuracy:.3f} on {count}", 1e3 * peer_seconds, unit="ms")
        show(f"{name}: speed-up", peer_seconds / seconds, at_least=target, unit="x")
