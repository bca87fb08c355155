"""However a command fails, it prints one line, exits as documented, and leaves nothing behind."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from command_line import run_fixture  # noqa: F401

import fastlbp as fl

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def start(line, before="", **options):
    """The command in a process of its own, after the Python statements `before`."""
    program = f"{before}\nimport runpy; runpy.run_module('fastlbp', run_name='__main__')"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([sys.executable, "-c", program, *line.split()], **options)


def outcome(process):
    try:
        out, err = process.communicate(timeout=30)
    finally:
        process.kill()
    return process.returncode, (out or b"").decode(), err.decode().splitlines()


def wait_for(condition, process):
    while process.poll() is None and not condition():
        time.sleep(0.002)


def test_an_unexpected_error(run, monkeypatch):
    monkeypatch.setattr(fl, "load_dataset", lambda *_, **__: {}["two\nlines"])
    status, _, err = run("evaluate set")
    assert (status, err.count("\n")) == (2, 1)
    assert "unexpected KeyError" in err


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_is_utf8_in_any_locale(run, encoding):
    fl.TextureClassifier("lbp").fit(["set/cloud/0.png"], ["木纹"]).save("model.npz")
    process = start(
        "predict model.npz set/cloud/0.png 木.png", env=os.environ | {"PYTHONIOENCODING": encoding}
    )
    status, out, err = outcome(process)
    assert (status, out.splitlines()[1]) == (1, "set/cloud/0.png,木纹")
    assert "木.png" in err[0]


@posix_only
def test_escape_sequences_are_shown_as_text(run):
    Path("set/cloud").rename("set/\x1b[2Jcloud\x9b")
    run("train set -d lbp -o model.npz")
    run("extract set -d lbp -o all.npz")
    for line in (
        "predict model.npz set",
        "predict model.npz \x1b[2J.png",
        "evaluate set -d lbp",
        "search all.npz set",
        "segment model.npz set/spots/0.png -o \x1b[2J.npy",
        "train set -d lbp -o \x1b[2J.npz",
        "info --\x1b[2J",
    ):
        printed = "".join(run(line)[1:])
        assert "\\x1b[2J" in printed
        assert not {"\x1b", "\x9b"} & set(printed)


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_hidden_file(run, tmp_path, name):
    run("train set -d mrelbp -o model.npz")
    np.save("large.npy", np.tile(fl.read_image("set/spots/0.png"), (80, 80)))
    before = set(tmp_path.iterdir())
    process = start(
        "segment model.npz large.npy --step 4 --threads 1 -o classes.npy",
        f"import signal; signal.signal(signal.{name}, signal.SIG_DFL)",
    )
    wait_for(lambda: any(tmp_path.glob(".*.tmp")), process)
    process.send_signal(number := getattr(signal, name))
    assert outcome(process) == (128 + number, "", ["fastlbp: interrupted"])
    assert set(tmp_path.iterdir()) == before


@posix_only
@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("extract set -d lbp -o out.csv", "out.csv"),
        ("train set -d lbp -o out.npz", "out.npz"),
        ("segment model.npz set/spots/0.png -o out.npy", "out.npy"),
        ("predict model.npz set set", "standard output"),
    ],
)
def test_a_full_disk_names_the_file(run, tmp_path, line, named):
    run("train set -d lbp -o model.npz")
    # LLVM's OpenMP writes a file of its own when it starts, so `info` starts it first.
    no_room = (
        "import fastlbp, resource; fastlbp.info(); resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))"
    )
    with open("printed.txt", "wb") as printed:
        status, _, [message] = outcome(start(line, no_room, stdout=printed))
    assert (status, named in message) == (2, True)
    assert not [*tmp_path.glob(".*"), *tmp_path.glob(named)]


def test_a_reader_that_has_had_enough(run):
    run("train set -d lbp -o model.npz")
    process = start("predict model.npz set")
    process.stdout.close()
    assert (process.wait(50), process.stderr.read()) == (141, b"")
    process.stderr.close()


# A cluster on this computer, whose scheduler and workers are processes that can be broken one by one.

MEMBER = """
import asyncio, sys, distributed
has_fastlbp, address = sys.argv[1:]
if has_fastlbp == "False":
    sys.modules["fastlbp"] = None
async def serve():
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    member = distributed.Worker(address, nthreads=1, **where) if address else distributed.Scheduler(port=0, **where)
    async with member:
        print(member.address, flush=True)
        await member.finished()
asyncio.run(serve())
"""


@pytest.fixture
def member():
    """Starts a scheduler or, given a scheduler's address, a worker. Gives its process and its address."""
    with ExitStack() as cleanup:

        def started(scheduler="", has_fastlbp=True):
            command = [sys.executable, "-c", MEMBER, str(has_fastlbp), scheduler]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process, process.stdout.readline().strip()

        yield started


@pytest.mark.parametrize(
    ("form", "listens"), [("tcp://{}", False), ("tcp://{}", True), ("http://{}", False), ("{}x", False)]
)
def test_an_address_with_no_scheduler(run, form, listens):
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        if listens:
            other.listen()
        address = form.format(f"127.0.0.1:{other.getsockname()[1]}")
        impatient = "import fastlbp._extract.cluster as cluster; cluster.CONNECT_SECONDS = 0.5"
        status, _, [message] = outcome(start(f"extract set -o out.npz --scheduler {address}", impatient))
    assert (status, "did not answer" in message) == (2, True)


@posix_only
def test_ctrl_c_while_waiting_for_a_worker(run, member):
    _, address = member()
    hearing = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(f"extract set -o out.npz --scheduler {address}", hearing)
    assert b"has no worker; waiting" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert outcome(process) == (130, "", ["fastlbp: interrupted; add --resume to continue"])


def test_a_scheduler_that_lacks_fastlbp(run, member):
    _, address = member(has_fastlbp=False)
    status, _, [message] = outcome(start(f"extract set -o out.npz --scheduler {address}"))
    assert (status, f"scheduler at {address} lacks fastlbp" in message) == (2, True)


def test_a_worker_that_lacks_fastlbp(run, member):
    _, address = member()
    _, worker = member(address, has_fastlbp=False)
    status, _, [message] = outcome(start(f"extract set -o out.npz --scheduler {address}"))
    assert (status, f"worker at {worker} lacks fastlbp" in message) == (2, True)


def test_a_worker_that_joins_later_and_lacks_fastlbp(run, member):
    _, address = member()
    process = start(f"extract set -o out.npz --scheduler {address}")
    assert b"has no worker; waiting" in process.stderr.readline()
    member(address, has_fastlbp=False)
    status, _, [message] = outcome(process)
    assert (status, "lacks fastlbp" in message) == (2, True)


@posix_only
@pytest.mark.parametrize(("rows", "loss"), [("", "SIGKILL"), ("--window 32", "SIGKILL"), ("", "SIGSTOP")])
def test_a_run_whose_scheduler_is_lost_can_be_resumed(run, member, rows, loss):
    scheduler, address = member()
    member(address)
    Path("list.txt").write_text("\n".join(fl.find_images("set") * (40 if rows else 400)))
    line, journal = f"extract list.txt -d lbp {rows} -o out.npz", Path("out.npz.journal")
    impatient = (
        "import fastlbp._extract.cluster as cluster; cluster.ANSWER_SECONDS = cluster.CONNECT_SECONDS = 3"
    )
    process = start(f"{line} --scheduler {address}", impatient)
    wait_for(lambda: journal.exists() and journal.stat().st_size > 1000, process)
    scheduler.send_signal(getattr(signal, loss))
    status, _, [message] = outcome(process)
    assert (status, f"lost the Dask scheduler at {address}" in message) == (2, True)
    assert "from an earlier run" in run(f"{line} --resume")[1]
    assert fl.load_features("out.npz").ok.all()
