"""What the checks of applications share. Each script lists its checks, or runs the one it is given.

A check runs an application on whichever OpenCL platform it finds, and compares the result with that
of CPU code, and with the peer's. It prints the kernels that the history must then show, since most
applications fall back to the CPU in silence. run.py sets these variables:

    CHECK_RESULT        where to keep the result
    CHECK_PEER_RESULT   where the peer kept its own; set unless this is the peer
    CHECK_TIMED         1 to print the time of a warm run
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ON_CPU = os.environ.get("XPUD_TEST_DEVICE", "cpu") == "cpu"
TIMED_RUNS = 21
TIMED_SECONDS = 2  # after which no further run starts


@dataclass(frozen=True)
class Check:
    kernels: str  # patterns of names, with spaces between them
    on_device: Callable[[], np.ndarray]
    on_host: Callable[[], np.ndarray] | None  # None if only the peer has the same algorithm
    tolerance: float = 0  # the largest difference in one value
    share_beyond: float = 0  # of values that may differ by more, where rounding decides a branch
    warm_seconds: Callable[[], float] | None = None  # by default, the time of on_device


def run(*command, statuses=(0,)):
    """Returns what the command printed, which also goes to the log."""
    words = list(map(str, command))
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace")
    print("$", *words, f"\n{done.stdout}", flush=True)
    if done.returncode not in statuses:
        sys.exit(f"{words[0]} exited with {done.returncode}")
    return done.stdout


def compare(check, result, expected, source):
    if result.shape != expected.shape or not result.size:
        sys.exit(f"the result's shape is {result.shape}, and that of {source} {expected.shape}")
    difference = np.abs(result.astype(np.complex128) - expected)
    beyond = np.mean(~(difference <= check.tolerance))  # which counts NaN
    print(f"against {source}: the largest difference is {difference.max():.3g},",
          f"and {beyond:.3%} of {result.size} values differ by more than {check.tolerance:g}")
    if beyond > check.share_beyond:
        sys.exit(f"the result is not that of {source}")


def seconds_of(function):
    begun = time.perf_counter()
    function()
    return time.perf_counter() - begun


def median_seconds(function):
    times = []
    while len(times) < TIMED_RUNS and sum(times) < TIMED_SECONDS:
        times.append(seconds_of(function))
    return statistics.median(times)


def main(checks):
    """`checks` maps each name to a function that makes the check."""
    if len(sys.argv) == 1:
        print(*checks)
        return
    check = checks[sys.argv[1]]()
    print("needs kernels:", check.kernels, flush=True)
    result = np.asarray(check.on_device())
    if path := os.environ.get("CHECK_RESULT"):
        np.save(path, result)
    if check.on_host:
        compare(check, result, np.asarray(check.on_host()), "the CPU code")
    if (path := os.environ.get("CHECK_PEER_RESULT")) and os.path.exists(path):
        compare(check, result, np.load(path), "the peer")
    elif path is not None and not check.on_host:
        print("skipped: no peer has a result to compare with")
    if os.environ.get("CHECK_TIMED") == "1":
        seconds = check.warm_seconds() if check.warm_seconds else median_seconds(check.on_device)
        print(f"warm: {seconds:.6g} s")
