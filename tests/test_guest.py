"""fastlbp shares a process, and a machine, with other code."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastlbp as fl
from fastlbp._core.platform.process import cgroup_quota

IMAGE = np.random.default_rng(0).integers(0, 256, (600, 600), np.uint8)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(script):
    """What a script prints in a new interpreter."""
    return subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).split()


def test_the_gil_is_released():
    assert run("""
import sys, threading, numpy as np, fastlbp as fl
from fastlbp._core.run import binding
image, go, ran, real = np.zeros((2000, 2000)), threading.Event(), [], binding.run
other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
def watched(*arguments, **options):
    go.set()
    spoiled = real(*arguments, **options)
    print(bool(ran))
    return spoiled
sys.setswitchinterval(1000)  # so that the other thread runs only if the GIL is given up
other.start()
binding.run = watched
fl.lbp(image, 64, 8, threads=1)
""") == ["True"]


def test_many_python_threads():
    descriptors = [fl.LBPV(points, 2, "u2") for points in range(5, 13)] * 4
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda d: fl.histogram(IMAGE, d, threads=2), descriptors))
    for descriptor, result in zip(descriptors, results, strict=True):
        assert np.array_equal(result, fl.histogram(IMAGE, descriptor, threads=1))


def test_threadpoolctl_limits_us():
    before = fl.info()["threads"]
    with threadpool_limits(1):
        assert fl.info()["threads"] == 1
    assert fl.info()["threads"] == before


@posix
@pytest.mark.parametrize("threads", [None, 2])
def test_a_call_in_the_child_of_a_threaded_parent(threads):
    assert run(f"""
import os, signal, numpy as np, fastlbp as fl
image = np.random.default_rng(0).random((900, 900))
expected = fl.histogram(image, "lbpv-gm", threads=2)
if os.fork() == 0:
    signal.alarm(30)
    print(np.array_equal(fl.histogram(image, "lbpv-gm", threads={threads}), expected))
else:
    os.wait()
""") == ["True"]


@pytest.mark.parametrize("method", [m for m in multiprocessing.get_all_start_methods() if m != "forkserver"])
def test_multiprocessing_workers_take_one_thread(method, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    expected = fl.histogram(IMAGE, "lbpv-gm", threads=2)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert np.array_equal(pool.apply_async(fl.histogram, (IMAGE, "lbpv-gm")).get(60), expected)
        assert pool.apply_async(fl.info).get(60)["threads"] == 1


def test_joblib_workers_share_the_processors(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    calls = [joblib.delayed(fl.histogram)(IMAGE, "lbpv-gm"), joblib.delayed(fl.info)()]
    features, info = joblib.Parallel(2, timeout=60)(calls)
    assert np.array_equal(features, fl.histogram(IMAGE, "lbpv-gm"))
    assert info["threads"] <= max(joblib.cpu_count() // 2, 1)


@posix
@pytest.mark.parametrize(
    "call",
    [
        "fl.histogram(np.broadcast_to(rows[0, 0], (10**6, 10**6)), 'lbpv-gm')",
        "fl.extract(np.broadcast_to(rows[:500], (10**6, 500, 555)), 'lbpv:24,3')",
        "fl.nearest(rows, rows, 50, 'exhaustive', descriptor='lbpv-gm')",
    ],
    ids=["histogram", "extract", "nearest"],
)
def test_ctrl_c_stops_a_call_that_would_take_minutes(call):
    assert run(f"""
import os, signal, threading, numpy as np, fastlbp as fl
signal.signal(signal.SIGINT, signal.default_int_handler)
rows = np.random.default_rng(0).random((40_000, 555), np.float32)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.alarm(15)
try:
    {call}
except KeyboardInterrupt:
    print("stopped")
""") == ["stopped"]


def test_importing_changes_nothing_and_loads_numpy_alone():
    assert run("""
import os, signal, sys, threading, warnings, numpy as np
def state():
    return (dict(os.environ), warnings.filters[:], np.geterr(), np.get_printoptions(), sys.path[:],
            signal.getsignal(signal.SIGINT), threading.active_count(), sys.float_info.min / 2 > 0)
before, modules = state(), set(sys.modules)
import fastlbp
loaded = {name.split(".")[0] for name in set(sys.modules) - modules} - sys.stdlib_module_names
print(state() == before, *sorted(name for name in loaded - {"numpy"} if "cython" not in name))
""") == ["True", "fastlbp"]


@pytest.mark.skipif(sys.platform != "linux" or not fl.info()["openmp"], reason="needs GCC's OpenMP")
def test_a_child_that_imports_us_after_its_parent_used_openmp():
    assert run("""
import ctypes, ctypes.util, os, signal, numpy as np
body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)
if os.fork() == 0:
    signal.alarm(30)
    import fastlbp as fl
    image = np.random.default_rng(0).random((900, 900))
    print(np.array_equal(*(fl.histogram(image, "lbpv-gm", threads=threads) for threads in (1, 2))))
else:
    os.wait()
""") == ["True"]


@posix
def test_without_openmp_the_pool_runs_the_kernels():
    assert run("""
import os, signal, threading, numpy as np, fastlbp as fl
from concurrent.futures import ThreadPoolExecutor
image = np.random.default_rng(0).random((900, 900))
expected = fl.histogram(image, "lbpv-gm", normalize=False, threads=2)
if os.fork() == 0:  # a forked process uses no OpenMP
    signal.alarm(30)
    with ThreadPoolExecutor(4) as callers:
        results = callers.map(lambda n: fl.histogram(image, "lbpv-gm", normalize=False, threads=n), [2, 3, 7] * 4)
        print(all(np.array_equal(result, expected) for result in results))
    print(any("fastlbp" in thread.name for thread in threading.enumerate()))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        fl.extract(np.broadcast_to(image, (10**6, 900, 900)), "lbpv:24,3", threads=2)
    except KeyboardInterrupt:
        print("stopped")
else:
    os.wait()
""") == ["True", "True", "stopped"]


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "800000 100000", "a/b/cpu.max": "300000 100000"}, 3),
        ("0::/outside/the/container", {"cpu.max": "100000 100000"}, 1),
        ("4:cpu,cpuacct:/a/b", {"cpu/a/cpu.cfs_quota_us": "200000", "cpu/a/cpu.cfs_period_us": "50000"}, 4),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "50000"}, np.inf),
    ],
)
def test_the_least_cgroup_quota_above_us_is_followed(tmp_path, group, files, expected):
    for name, text in {"../../../proc/self/cgroup": group, **files}.items():
        (path := (tmp_path / "sys/fs/cgroup" / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert cgroup_quota(tmp_path) == expected
