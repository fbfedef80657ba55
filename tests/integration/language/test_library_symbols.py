"""Each built-in function that clang declares is defined, by code that runs on every target."""

import functools
import re
import subprocess
import unittest
from pathlib import Path

from harness.library import needs
from harness.xpuctl import PREFIX, main

LIBRARY = PREFIX / "share/xpud/library"
COMMON = sorted(LIBRARY.glob("common-*.bc"))
LIBCLC = Path("/usr/lib/clc/nvptx64--.bc")

VERSION = re.search(rb"clang version (\d+)", COMMON[0].read_bytes())[1].decode()
CLANG, NM, EXTRACT = (f"{tool}-{VERSION}" for tool in ("clang", "llvm-nm", "llvm-extract"))

EXTENSIONS = """cl_khr_fp16 cl_khr_fp64 cl_khr_subgroups cl_intel_subgroups
    cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics
    cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics
    cl_khr_int64_base_atomics cl_khr_int64_extended_atomics cl_khr_3d_image_writes""".split()

# The header declares these for every SPIR target, and xpud offers none of them.
NOT_OFFERED = re.compile(
    r"ocl_image\w*(depth|msaa)|ocl_reserveid"  # depth and multi-sample images, and pipes
    r"|ocl_clkevent|ndrange|user_event|default_queue"  # kernels that launch kernels
    r"|bitfield_|bit_reverse"  # cl_khr_extended_bit_ops
    r"|dot_acc_sat|dot_4x8packed|3dotDv4_[ch]"  # cl_khr_integer_dot_product
    r"|clock_read"  # cl_khr_kernel_clock
    r"|_AtomicDh")  # atomic operations on half


def run(*command, text=""):
    return subprocess.run(command, input=text, check=True, stdout=subprocess.PIPE,
                          encoding="utf-8").stdout


@functools.cache
def symbols(path, which):
    return set(run(NM, which, "--extern-only", "--just-symbol-name", path).split())


def defined(*paths):
    return set().union(*(symbols(path, "--defined-only") for path in paths))


def undefined(*paths):
    return set().union(*(symbols(path, "--undefined-only") for path in paths)) - defined(*paths)


@functools.cache
def declared(standard):
    """Gives each declaration of clang's header a body, so that clang emits its mangled name."""
    clang = [CLANG, "-target", "spir64", f"-cl-std={standard}", "-cl-no-stdinc", "-xcl", "-w",
             "-Xclang", "-cl-ext=-all,+" + ",+".join(EXTENSIONS), "-o", "-", "-"]
    header = run(*clang, "-E", "-P", text="#include <opencl-c.h>")
    bodies = re.sub(r"(overloadable[^;]*);", r"\1 {}", header)
    code = run(*clang, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes",
               text="#pragma OPENCL EXTENSION all : disable\n" + bodies)
    names = re.findall(r"^define .*?@(\w+)", code, re.M)
    return {name for name in names if not NOT_OFFERED.search(name)}


def wanted():
    layers = [undefined(path) for path in LIBRARY.glob("*.bc")]
    names = declared("CL1.2").union(declared("CL2.0"), *layers)
    return {name for name in names if name.startswith("_Z")}


@needs(CLANG, NM, EXTRACT)
@unittest.skipUnless(LIBCLC.exists(), "libclc is not installed")
class Symbols(unittest.TestCase):
    maxDiff = None

    def test_the_library_or_libclc_defines_each_function(self):
        self.assertLessEqual({"_Z3sinf", "_Z3sinDh", "_Z13sub_group_anyi"}, wanted())
        self.assertEqual(sorted(wanted() - defined(*COMMON) - defined(LIBCLC)), [])

    def test_no_two_common_files_define_one_name(self):
        self.assertEqual(sum(len(defined(path)) for path in COMMON), len(defined(*COMMON)))

    def test_the_library_needs_nothing_else_but_primitives(self):
        others = [name for name in undefined(*COMMON) if not name.startswith(("_Z", "__xpud_"))]
        self.assertEqual(others, [])

    def test_what_libclc_supplies_needs_only_instructions(self):
        names = sorted(wanted() - defined(*COMMON))
        code = run(EXTRACT, "-S", "--recursive", *(f"--func={name}" for name in names), LIBCLC)
        called = set(re.findall(r"^declare .*?@([\w.]+)", code, re.M))
        self.assertIn("llvm.fmuladd.f32", called)
        lacking = re.compile(r"(?!llvm\.)|llvm\.(nvvm|sin|cos|tan|exp|log|pow)")
        self.assertEqual(sorted(filter(lacking.match, called - defined(*COMMON))), [])
        self.assertNotIn(" frem ", code)


if __name__ == "__main__":
    main()
