"""What the tests that compile against libxpud share: its header, the library and a compiler."""

import re
import shutil
import subprocess
import unittest

from harness.xpuctl import PREFIX

HEADER = PREFIX / "include/xpud.h"
LIBRARY = PREFIX / "lib/libxpud.so"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{HEADER.parent}"]


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return unittest.skipIf(missing, f"not installed: {' '.join(missing)}")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def header_code():
    return re.sub(r"/\*.*?\*/", "", HEADER.read_text(encoding="utf-8"), flags=re.S)


def compile_c(source, program, compiler=("cc",)):
    output_of(*compiler, *STRICT, source, "-o", program, f"-L{LIBRARY.parent}", "-lxpud",
              f"-Wl,-rpath,{LIBRARY.parent}")
