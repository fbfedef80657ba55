"""Parts of a sub-group call sub-group functions: on the device, and in PTX on a simulated warp."""

import re
import subprocess
import unittest
from pathlib import Path

import numpy as np

from harness.simulated_warp import WorkGroup
from harness.xpuctl import Case, find_tool, llvm_tool, main, needs_compiler

SOURCE = Path(__file__).with_name("parts.cl")
NAMES = re.findall(r"^KERNEL\((\w+)", SOURCE.read_text(), re.M)
ITEMS = 44  # The last sub-group is short.
SCHEDULES = 2

ALL_TOGETHER = """
kernel void k(global float *x, uint rows)
{
    if (get_global_id(1) >= rows)
        return;
    float sum = 0;
    for (uint i = get_sub_group_local_id(); i < rows; i += 32)
        sum += x[i];
    for (uint distance = 16; distance; distance /= 2)
        sum += sub_group_shuffle_xor(sum, distance);
    if (get_sub_group_local_id() == 0)
        x[get_global_id(1)] = sum;
}
"""


def run_tool(name, *words):
    tool = find_tool(llvm_tool(name))
    if not tool:
        raise unittest.SkipTest(f"{llvm_tool(name)} is not installed")
    subprocess.run([tool, *words], check=True)


def make_optimised_spirv(size, passes):
    """The translator cannot write all that clang's own choice of passes makes."""
    run_tool("clang", "-c", "-target", "spir64", "-cl-std=CL2.0", "-O1", "-w", f"-DSIZE={size}",
             "-Xclang", "-disable-llvm-passes", "-emit-llvm", SOURCE, "-o", "k.bc")
    run_tool("opt", f"-passes=function({passes})", "k.bc", "-o", "optimised.bc")
    run_tool("llvm-spirv", "optimised.bc", "-o", "k.spv")
    return "k.spv"


class Parts(Case):
    def build(self, *words):
        """Makes the bundle k.xpb, and returns its PTX."""
        self.xpuctl("build", *words, "-o", "k.xpb")
        return re.search(rb"\.version[\t\n -~]*\n}", Path("k.xpb").read_bytes())[0].decode()

    def check_results(self, words):
        self.assertEqual([hex(word) for word in words[0::2]], [hex(word) for word in words[1::2]])
        self.assertNotIn(0, words[1::2])

    def check_kernels(self, *words):
        ptx = self.build(*words)
        for name in NAMES:
            with self.subTest(name, on="the device"):
                np.save("o.npy", np.zeros(2 * ITEMS, np.uint32))
                self.launch("k.xpb", name, "--global", ITEMS, "--local", ITEMS, "inout=o.npy")
                self.check_results(np.load("o.npy").tolist())
            for seed in range(SCHEDULES):
                with self.subTest(name, on="a simulated warp", seed=seed):
                    self.check_results(WorkGroup(ptx, name, ITEMS, 2 * ITEMS).run(seed))

    @needs_compiler
    def test_source(self):
        self.check_kernels(SOURCE, "-cl-std=CL2.0", "-DSIZE=32")

    @needs_compiler
    def test_optimised_spirv(self):
        self.check_kernels(make_optimised_spirv(16, "sroa,early-cse,simplifycfg"))

    @needs_compiler
    def test_spirv_whose_loops_test_at_their_ends(self):
        self.check_kernels(make_optimised_spirv(8, "sroa,simplifycfg,loop-rotate,simplifycfg"))

    @needs_compiler
    def test_lanes_that_cannot_part_do_not_vote(self):
        Path("k.cl").write_text(ALL_TOGETHER)
        ptx = self.build("k.cl", "-cl-std=CL2.0")
        self.assertIn("shfl.sync", ptx)
        self.assertNotIn("vote", ptx)


if __name__ == "__main__":
    main()
