"""Print a hash of many results, one a line. Two builds that agree to the bit print the same."""

import hashlib

import numpy as np

import fastlbp as fl

DESCRIPTORS = ["lbp:8,1,raw", "lbpv:24,3,u2", "mbp-pyramid", "lbph", "mrelbp-clbp", fl.LTP(), fl.LBPHF()]
DESCRIPTORS += ["multiscale", "lbp:16,2,sampling=square"]


def show(name: str, result: np.ndarray) -> None:
    print(name, hashlib.sha256(result.tobytes()).hexdigest()[:16])


noise = np.random.default_rng(0).integers(0, 1 << 16, (4, 70, 131), np.uint16)
for stack in (noise, noise.astype(np.uint8), noise.astype(np.int64) * 999, noise / 7, np.float32(noise / 7)):
    show(f"{stack.dtype} lbp", fl.lbp(stack[0], 16, 2.5, border="reflect"))
    show(f"{stack.dtype} var", fl.var(stack[0], 16, 2))
    show(f"{stack.dtype} mbp", fl.mbp(stack[0]))
    for descriptor in DESCRIPTORS:
        features = fl.extract(stack, descriptor)
        show(f"{stack.dtype} {descriptor}", features)
        show(
            f"{stack.dtype} {descriptor} distances",
            fl.distances(features, features, "auto", descriptor=descriptor),
        )
