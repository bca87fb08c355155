"""Each kernel set passes the kernel tests, and all give the same bits. The set is chosen at import."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fastlbp as fl

OTHERS = [cpu for cpu in fl.info()["available"] if cpu != fl.info()["cpu"]]
DIGEST = """
import hashlib, numpy as np, fastlbp as fl
from fastlbp.samples import textures
images, digest = textures(2, 90, turned=True)[0], hashlib.sha256()
for stack in (images, images * np.uint16(251), images * np.float32(0.37)):
    text = "lbpv:24,3,u2+lbpv:7,0.6+clbp:16,2+ltp+mrelbp+mbp-pyramid"
    sums = fl.extract(stack, text, masks=images > 90, normalize=False)
    for result in [sums, fl.var(stack[0], 16, 2), fl.window_histograms(stack[0], "lbpv", 30, step=7, normalize=False)]:
        digest.update(result.tobytes())
    for features in (sums, sums.astype("f4")):
        for metric in ("auto", "pd2", "chi2", "l1", "l2", "intersection"):
            digest.update(fl.distances(features, features, metric, descriptor=text).tobytes())
print(fl.info()["cpu"], digest.hexdigest())
"""


def python(cpu, *arguments):
    environment = os.environ | {"FASTLBP_CPU": cpu}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("cpu", OTHERS)
def test_the_kernel_tests_pass(cpu):
    result = python(
        cpu, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", "-m", "kernels", Path(__file__).parent
    )
    assert result.returncode == 0, result.stdout[-4000:]


def test_all_give_the_same_bits():
    cpus, digests = zip(
        *(python(cpu, "-c", DIGEST).stdout.split() for cpu in fl.info()["available"]), strict=True
    )
    assert list(cpus) == fl.info()["available"]
    assert len(set(digests)) == 1


def test_an_unknown_set_is_refused():
    assert "FASTLBP_CPU is 'mmx'" in python("mmx", "-c", "import fastlbp").stderr
