#!/usr/bin/python3
"""Measures SYCL through xpud beside the same work on a baseline, in alternating rounds.

On an NVIDIA GPU the baseline is CUDA, which nvcc compiles here. On the CPU device it is the same
SYCL program on Intel's CPU runtime. Both programs check their results.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import runtimes
from harness.xpuctl import DEADLINE_S, XPUCTL, Daemon

BENCH = runtimes.HERE / "bench"

# Each row's unit, and its size for a quick run, the CPU and a GPU.
ROWS = {
    "triad": ("GB/s", 2**20, 2**24, 2**27),
    "reduction": ("GB/s", 2**16, 2**24, 2**28),
    "product": ("GFLOP/s", 64, 512, 4096),
    "first": ("ms", 1024, 1024, 1024),
}


def measure(command, environment, row, size):
    """Returns the program's own figure, or for `first` the time from its start to its result."""
    started_s = time.monotonic()
    with subprocess.Popen([*command, row, str(size)], env=environment, stdout=subprocess.PIPE,
                          text=True) as process:
        line = process.stdout.readline()
        taken_ms = (time.monotonic() - started_s) * 1000
    if process.returncode != 0:
        sys.exit(f"{command[-1]} {row} failed with status {process.returncode}")
    return taken_ms if row == "first" else float(line)


def cuda_baseline(device, folder):
    nvcc = shutil.which("nvcc", path=f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin")
    if not nvcc:
        sys.exit("the baseline on an NVIDIA GPU needs nvcc, which is not on the PATH")
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": f"GPU-{device['uuid']}"}
    subprocess.run([nvcc, "-O3", "-std=c++17", "-arch=native", "-o", folder / "work",
                    BENCH / "work.cu"], env=environment, check=True)
    return "CUDA", [folder / "work"], environment


def cpu_baseline(folder):
    if not runtimes.INTEL_CPU_RUNTIME.exists():
        sys.exit("the baseline on the CPU is Intel's runtime, which a packed build lacks")
    cache = {"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": str(folder)}
    return "Intel's CPU runtime", [BENCH / "work"], {**runtimes.for_intels_cpu_runtime(), **cache}


def find_device(daemon, kind):
    listing = subprocess.run([XPUCTL, "--socket", daemon.socket, "--json", "devices"], check=True,
                             stdout=subprocess.PIPE, timeout=DEADLINE_S).stdout
    for device in json.loads(listing):
        if kind == "cpu" or device["backend"] == "cuda":
            return device
    sys.exit("there is no NVIDIA GPU, and so no baseline")


def compare(daemon, options, folder):
    device = find_device(daemon, options.device)
    on_cpu = options.device == "cpu"
    name, *baseline = cpu_baseline(folder) if on_cpu else cuda_baseline(device, folder)
    ours = ([XPUCTL, "exec", "--device", device["uuid"], "--", BENCH / "work"],
            runtimes.for_xpud(daemon, options.second_adapter))
    print(f"Medians on {device['name']}, against {name}. The ratio is xpud's over the baseline's.")
    print(f"{'':12}{'unit':8}{'xpud':>10}{'baseline':>10}{'ratio':>8}", flush=True)
    for row, (unit, quick_size, cpu_size, gpu_size) in ROWS.items():
        size = quick_size if options.quick else cpu_size if on_cpu else gpu_size
        # The first round fills the caches of compiled kernels.
        rounds = [[measure(*side, row, size) for side in (ours, baseline)]
                  for _ in range(1 + options.rounds)][1:]
        our, their = map(statistics.median, zip(*rounds))
        print(f"{row:12}{unit:8}{our:10.4g}{their:10.4g}{our / their:8.3g}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to test the benchmark")
    parser.add_argument("--second-adapter", action="store_true", help="of DPC++, for Level Zero")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    daemon = Daemon(warm=True, drivers="cpu" if options.device == "cpu" else "cuda")
    try:
        with tempfile.TemporaryDirectory() as folder:
            compare(daemon, options, Path(folder))
    finally:
        daemon.stop()


if __name__ == "__main__":
    main()
