#!/usr/bin/python3
"""Times the first results of OpenCL programs that no cache has seen, on xpud and on its peer.

The peer is another OpenCL platform: PoCL for the CPU, or NVIDIA's for a GPU. The two take
turns, and each turn has new caches and, for xpud, a new daemon. Each program creates its context,
and then prints one line of "NAME SECONDS" for each result that it has timed and checked.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent.absolute()
PREFIX = HERE.parents[2]
PROGRAMS = {
    "cpu": [[sys.executable, str(HERE / "one_of_sixty.py")], [str(HERE / "solve")]],
    "gpu": [[sys.executable, str(HERE / "opencv_calls.py")]],
}
PEER_LIBRARIES = {"cpu": "libpocl.so.2", "gpu": "libnvidia-opencl.so.1"}
PROGRAM_LIMIT_S = 300

Times = dict[str, list[float]]


@contextlib.contextmanager
def private_daemon(folder: Path) -> Iterator[Path]:
    socket, log = folder / "xpud.sock", folder / "log"
    command = [PREFIX / "bin/xpud", "--socket", socket, "--state-dir", folder / "state"]
    with log.open("w") as log_file:
        daemon = subprocess.Popen([*map(str, command), "--metrics", "off"], stderr=log_file)
    try:
        while "listening on" not in log.read_text():
            if daemon.poll() is not None:
                sys.exit(f"the daemon did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield socket
    finally:
        daemon.terminate()
        daemon.wait()


def without_caches(folder: Path) -> dict[str, str]:
    return {**os.environ, "POCL_CACHE_DIR": str(folder / "pocl"), "CUDA_CACHE_DISABLE": "1",
            "PYOPENCL_NO_CACHE": "1", "OPENCV_OPENCL_CACHE_ENABLE": "0"}


def run_program(command: list[str], environment: dict[str, str], times: Times) -> None:
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True,
                            timeout=PROGRAM_LIMIT_S, check=False)
    if result.returncode != 0:
        sys.exit(f"{command[-1]} failed with status {result.returncode}")
    for line in result.stdout.splitlines():
        name, seconds = line.split()
        times[name].append(float(seconds))


def run_on_xpud(command: list[str], device: str, times: Times) -> None:
    with tempfile.TemporaryDirectory() as name, private_daemon(Path(name)) as socket:
        environment = {**without_caches(Path(name)), "XPUD_SOCKET": str(socket),
                       "XPUD_DEVICE": device}
        run_program([str(PREFIX / "bin/xpuctl"), "exec", "--", *command], environment, times)


def run_on_peer(command: list[str], library: str, times: Times) -> None:
    with tempfile.TemporaryDirectory() as name:
        vendors = Path(name) / "vendors"
        vendors.mkdir()
        (vendors / "peer.icd").write_text(library + "\n")
        environment = {**without_caches(Path(name)), "OCL_ICD_VENDORS": f"{vendors}/"}
        run_program(command, environment, times)


def print_table(ours: Times, theirs: Times) -> None:
    print(f"{'medians':24}{'xpud':>12}{'peer':>12}{'ratio':>8}")
    for name in ours:
        our_s, their_s = statistics.median(ours[name]), statistics.median(theirs[name])
        print(f"{name:24}{our_s * 1e3:9.0f} ms{their_s * 1e3:9.0f} ms{our_s / their_s:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(PROGRAMS), default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peer", help="the library of another OpenCL platform")
    options = parser.parse_args()
    peer = options.peer or PEER_LIBRARIES[options.device]
    ours: Times = defaultdict(list)
    theirs: Times = defaultdict(list)
    for _ in range(options.rounds):
        for command in PROGRAMS[options.device]:
            run_on_xpud(command, options.device, ours)
            run_on_peer(command, peer, theirs)
    print_table(ours, theirs)


if __name__ == "__main__":
    main()
