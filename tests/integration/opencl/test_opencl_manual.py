"""The PyOpenCL script in docs/opencl.md does what that page shows, and a fallback is explained."""

import importlib.util
import os
import re
import sys
import unittest
from pathlib import Path

from harness.xpuctl import DEVICE, Case, main, needs_compiler, read_page

FALLS_BACK = """
import contextlib, pyopencl as cl
context = cl.create_some_context(interactive=False)
cl.enqueue_copy(cl.CommandQueue(context), cl.Buffer(context, 0, 4), b"1234")
for attempt in 2 * [lambda: cl.get_platforms()[0].get_devices(cl.device_type.CUSTOM),
                    lambda: cl.Program(context, "kernel void k() { missing; }").build(),
                    lambda: cl.Pipe(context, 0, 4, 4, ())]:
    with contextlib.suppress(cl.Error):
        attempt()
"""


def kernels_and_counts(profile):
    return dict(re.findall(r"^(\w+) +(\d+) ", profile, re.M))


class Manual(Case):
    @unittest.skipUnless(importlib.util.find_spec("pyopencl"), "PyOpenCL is not installed")
    @needs_compiler
    def test_the_script_prints_its_result_and_its_profile(self):
        page = read_page("docs/opencl.md")
        script, shown = re.search(r"```python\n(.*?)```.*?\$ .*?\n(.*?)```", page, re.S).groups()
        Path("halve.py").write_text(script, encoding="utf-8")
        environment = {**os.environ, "XDG_CACHE_HOME": os.getcwd()}
        output, profile = self.finish(self.start(
            "--socket", self.daemon.socket, "exec", "--device", DEVICE, "--profile", "--",
            sys.executable, "halve.py", env=environment))
        self.assertEqual(output, "xpud 1000000.0\n")
        self.assertTrue(shown.startswith(output))
        self.assertEqual(kernels_and_counts(profile)["halve"], "10")
        self.assertEqual(kernels_and_counts(profile), kernels_and_counts(shown))

    @unittest.skipUnless(importlib.util.find_spec("pyopencl"), "PyOpenCL is not installed")
    @needs_compiler
    def test_the_profile_names_what_a_program_did_not_get(self):
        environment = {**os.environ, "PYOPENCL_NO_CACHE": "1"}
        _, profile = self.finish(self.start(
            "--socket", self.daemon.socket, "exec", "--device", DEVICE, "--profile", "--",
            sys.executable, "-c", FALLS_BACK, env=environment))
        self.assertRegex(profile, r"ran no kernel on xpud.*\n"
                                  r"What the program asked for and did not get:\n"
                                  r"  there is no device of type CUSTOM.*\n"
                                  r"  .*undeclared identifier 'missing'.*\n"
                                  r"  clCreatePipe is not supported\n\Z")


if __name__ == "__main__":
    main()
