"""Checks whose outcome does not depend on speed, so that they can all run at once."""

import random
import re
import time

from harness.xpuctl import wait_until
from rig import HEAVY, LIGHT, MIB, WEIGHTS, python, runtime

QUOTA = "[limits]\nmemory = 2G\n"


def same_results(rig, words, **variables):
    rig.start_daemon()
    direct, through = rig.direct(words, **variables), rig.through(words, **variables)
    wanted, got = direct.finish(), through.finish()
    assert got == wanted, f"{got} in place of {wanted}"
    launches = sum(row["count"] for row in rig.json("profile") if row["kind"] == "kernel")
    assert launches > 0, "the history has no launch"
    return f"the same results, and {launches} launches in the history"


def training_with_loader_and_profiler(rig, options):
    return same_results(rig, python("training"))


def graphs(rig, options):
    return same_results(rig, python("graphs"))


def compiled(rig, options):
    return same_results(rig, python("compiled"))


def shared_between_processes(rig, options):
    return same_results(rig, python("shared"))


def cupy(rig, options):
    return same_results(rig, python("cupy", "cupy"))


def jax(rig, options):
    return same_results(rig, python("jax", "jax"), XLA_PYTHON_CLIENT_PREALLOCATE="false")


def triton(rig, options):
    return same_results(rig, python("triton", "triton"))


def nvcc(rig, options):
    return same_results(rig, runtime("results"))


def nvcc_with_a_stream_for_each_thread(rig, options):
    said = same_results(rig, runtime("results", "per-thread"))
    rows = {row["kernel"] or row["kind"]: row for row in rig.json("profile")}
    assert [row["count"] for name, row in rows.items() if name.startswith("add")] == [2000], rows
    assert rows["replay"]["count"] == 2 and rows["busy"]["total_ns"] > 2e8, rows
    return said


def durations(rig, options):
    rig.start_daemon()
    rig.through(python("graphs"), "--profile").finish()
    rows = [row for row in rig.json("profile") if row["kind"] == "kernel"]
    gelu, = [row for row in rows if "GeluCUDAKernelImpl" in row["kernel"]
             or "vectorized_layer_norm" in row["kernel"]][:1]
    assert gelu["count"] == 3 * 51 and gelu["p50_ns"] > 0, rows
    assert all(row["total_ns"] for row in rows), rows
    return f"{len(rows)} kernels with graph nodes, such as {gelu['kernel']}"


def out_of_memory(rig, allocator=""):
    rig.start_daemon(QUOTA)
    program = rig.through(python("out_of_memory"), PYTORCH_CUDA_ALLOC_CONF=allocator)
    total, got_mib = map(int, program.read().split())
    assert 1024 * MIB < total < 2048 * MIB and 1024 < got_mib < 2048 - 256, (total, got_mib)
    return f"refused after {got_mib} MiB, and carried on"


def quota_of_pytorch(rig, options):
    return out_of_memory(rig)


def quota_of_pytorch_with_mapped_memory(rig, options):
    return out_of_memory(rig, "expandable_segments:True")


def quota_of_pytorch_with_a_pool(rig, options):
    return out_of_memory(rig, "backend:cudaMallocAsync")


def quota_of_jax(rig, options):
    rig.start_daemon(QUOTA)
    program = rig.through(python("jax", "jax"))
    program.finish()
    pool_bytes = re.search(r"^pool (\d+)$", program.errors(), re.M)[1]
    complaints = re.findall("OUT_OF_MEMORY", program.errors())
    assert 1024 * MIB < int(pool_bytes) < 2048 * MIB, pool_bytes
    return f"it took {int(pool_bytes) // MIB} MiB, after {len(complaints)} refusals"


def quota_of_every_allocation(rig, options):
    rig.start_daemon(QUOTA)
    got = rig.through(runtime("quota")).finish()
    assert got == "2 2 2 2 2 2\n0 0 0 0 0 0\n", got
    return "each is refused 3 GiB, and gets 256 MiB"


def memory_that_no_call_shows(rig, options):
    rig.start_daemon(QUOTA)
    rig.through(runtime("stacks")).read()
    wait_until(lambda: rig.charged_bytes() > 1024 * MIB, "the stacks to be charged")
    return f"{rig.charged_bytes() // MIB} MiB are charged"


def captures_under_contention(rig, options):
    rig.start_daemon(WEIGHTS)
    rival = rig.through(runtime("gaps"), user=HEAVY)
    rival.read()
    rival.tell(0, time.monotonic() + 3600)
    got = rig.through(runtime("captures"), user=LIGHT).finish()
    assert got == "1000\n", got
    return "1000 of 1000"


def suspension(rig, options):
    rig.start_daemon()
    direct, through = rig.direct(python("large")), rig.through(python("large"))
    lines = [through.read()]
    seconds = {"suspend": 0, "resume": 0}
    for _ in range(options.suspensions):
        lines += [through.read() for _ in range(5)]
        time.sleep(random.uniform(0, 0.1))
        for command in seconds:
            start_s = time.monotonic()
            done = rig.xpuctl(command)
            seconds[command] += (time.monotonic() - start_s) / options.suspensions
            assert done.returncode == 0, done.stderr
            assert (rig.charged_bytes() > 5 << 30) == (command == "resume"), rig.json("status")
        lines += [through.read() for _ in range(5)]
    through.signal(15)
    lines += through.process.stdout.read().splitlines()
    assert lines == [direct.read() for _ in lines]
    return (f"{len(lines)} steps are bit-identical after {options.suspensions} suspensions; "
            f"{seconds['suspend']:.1f} s out and {seconds['resume']:.1f} s back")


CHECKS = [suspension, compiled, training_with_loader_and_profiler, graphs, shared_between_processes,
          cupy, jax, triton, nvcc, nvcc_with_a_stream_for_each_thread, durations, quota_of_pytorch,
          quota_of_pytorch_with_mapped_memory, quota_of_pytorch_with_a_pool, quota_of_jax,
          quota_of_every_allocation, memory_that_no_call_shows, captures_under_contention]
