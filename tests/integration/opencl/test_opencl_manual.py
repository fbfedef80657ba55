"""The PyOpenCL script in docs/opencl.md does what that page shows."""

import importlib.util
import os
import re
import sys
import unittest
from pathlib import Path

from harness.xpuctl import DEVICE, Case, main, needs_compiler, read_page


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


if __name__ == "__main__":
    main()
