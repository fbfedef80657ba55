"""PyOpenCL retries a call that runs out of resources, and must not hide a lost job in that way."""

import importlib.util
import os
import sys
import textwrap
import unittest

from harness.xpuctl import DEVICE, Case, main, needs_compiler

PREAMBLE = """
import numpy as np
import pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
"""


@unittest.skipUnless(importlib.util.find_spec("pyopencl"), "PyOpenCL is not installed")
class PyOpenCL(Case):
    def run_script(self, script):
        return self.finish(self.start(
            "--socket", self.daemon.socket, "exec", "--device", DEVICE, "--", sys.executable, "-c",
            PREAMBLE + textwrap.dedent(script),
            env={**os.environ, "XDG_CACHE_HOME": os.getcwd()}))[0]

    @needs_compiler
    def test_no_retry_reads_what_a_lost_job_should_have_written(self):
        output = self.run_script("""
            source = "kernel void k(global int *out, global int *null) { *null = 1; *out = 2; }"
            values = np.ones(1, np.int32)
            buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
            cl.Program(context, source).build().k(queue, (1,), None, buffer, None)
            for call in [lambda: cl.enqueue_copy(queue, values, buffer), queue.finish] * 2:
                try:
                    call()
                    print("succeeded")
                except cl.Error:
                    print("failed")
            """)
        self.assertEqual(output.split(), ["failed"] * 4)

    @needs_compiler
    def test_all_that_many_launches_print_before_one_finish_arrives(self):
        output = self.run_script(r"""
            source = r'''kernel void k(int launch) {
                printf("%019d %019d\n", launch, (int)get_global_id(0));
            }'''
            kernel = cl.Program(context, source).build().k
            for launch in range(200):
                kernel(queue, (256,), None, np.int32(launch))
            queue.finish()
            """)
        lines = [tuple(map(int, line.split())) for line in output.splitlines()]
        self.assertEqual([launch for launch, _ in lines], sorted(launch for launch, _ in lines))
        self.assertTrue(sorted(lines) == [(n, item) for n in range(200) for item in range(256)],
                        f"got {len(lines)} of 51200 lines")


if __name__ == "__main__":
    main()
