#!/usr/bin/python3
"""The user's own kernels through xpuctl: as source, as SPIR-V and as a bundle."""

import os
import subprocess
from pathlib import Path

import numpy as np

from harness.xpuctl import (ARRAYS, KERNELS, Case, find_tool, llvm_tool, main, needs_compiler,
                            run_words, tools_without_clang)

CLANG = llvm_tool("clang")
SOURCE = KERNELS / "arrays.cl"
BROKEN = "kernel void k(global int *x)\n{\n    *x = 1 +;\n}\n"


def write(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))


def make_spirv(name):
    subprocess.run([find_tool(CLANG), "-c", "-target", "spir64", "-cl-std=CL1.2", "-O0",
                    "-emit-llvm", SOURCE, "-o", "k.bc"], check=True)
    subprocess.run([find_tool(llvm_tool("llvm-spirv")), "k.bc", "-o", name], check=True)


class Modules(Case):
    def check_blur(self, module, *options, tile=8):
        """Runs the kernel that uses local memory and barriers, at a size that fills no tile."""
        height, width = 37, 53
        image = np.random.default_rng(2).normal(size=(height, width)).astype(np.float32)
        np.save("image.npy", image)
        padded_size = ",".join(str(-(-length // tile) * tile) for length in (width, height))
        ran = self.launch(module, "blur_transposed", *options, "--global", padded_size,
                          "--local", f"{tile},{tile}", f"out:f4:{width}x{height}=out.npy",
                          "in=image.npy", f"local={4 * (tile + 2)**2}", width, height, -2.5)
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
        np.testing.assert_allclose(np.load("out.npy"), -2.5 * windows.mean((2, 3)).T, atol=1e-5)
        return ran

    @needs_compiler
    def test_source_with_local_memory_and_barriers_matches_numpy(self):
        self.use_daemon()
        self.assertFalse(self.check_blur(SOURCE, "-DTILE=16", tile=16)["cached"])
        self.assertTrue(self.check_blur(SOURCE, "-D", "TILE=16", tile=16)["cached"])

    @needs_compiler
    def test_spirv_runs(self):
        make_spirv("k.spv")
        self.check_blur("k.spv")

    def test_a_bundle_runs_where_there_is_no_clang(self):
        self.use_daemon(XPUD_TOOL_PATH=tools_without_clang())
        self.assert_refused(run_words(SOURCE, "blur_transposed", "--global", 1), CLANG)
        self.check_blur(ARRAYS)

    def test_the_builtin_kernels_are_a_module(self):
        self.assert_refused(run_words("builtin", "absent", "--global", 1), "absent", "axpy")

    @needs_compiler
    def test_source_is_read_as_editors_save_it(self):
        write("my kernels/k.cl",
              '\ufeff// Größe, 核\r\n#include "near.h"\r\n# include <far.h>\r\n'
              '#include "sub\\windows.h"\r\n#include CHOSEN\r\n'
              '#if 0\r\n#include "absent.h"\r\n#endif\r\n'
              "kernel void k(global int *x)\r\n{\r\n"
              "    *x = NEAR + FAR + \\\r\n  DEEP + WIDE + SUM + sizeof(near_type);\r\n}\r\n")
        write("my kernels/near.h", '#pragma once\r#include "sub/../near.h"\r#define NEAR 10\r'
              "typedef struct { char c; } near_type; // \xe9\r", "latin-1")
        write("it's far/far.h", '#include "../my kernels/near.h"\n#define FAR 200')
        write("my kernels/sub/windows.h", '#include "deep.h"\n')
        write("my kernels/sub/deep.h", "#define DEEP 3000\n")
        write("my kernels/wide.h", "#define WIDE 40000 // ö\r\n", "utf-16")
        self.launch("my kernels/k.cl", "k", "--global", 1, "-I", "it's far", '-DCHOSEN="wide.h"',
                    "-DSUM=(200000 + 300000)", "-cl-mad-enable", "out:i4:=x.npy")
        self.assertEqual(np.load("x.npy"), 543211)

    @needs_compiler
    def test_build_needs_no_daemon_and_shows_warnings(self):
        write("src/k.cl", "#warning mind the gap\nkernel void k(global int *x) { *x = N; }\n")
        output, errors = self.finish(self.start("build", "src/k.cl", "-DN=42", "--socket", "none"))
        self.assertRegex(errors, r"src/k\.cl:1:\d+: warning: mind the gap")
        self.assertIn("src/k.xpb", output)
        self.launch("src/k.xpb", "k", "--global", 1, "out:i4:=x.npy")
        self.assertEqual(np.load("x.npy"), 42)

    @needs_compiler
    def test_a_syntax_error_has_its_file_and_line(self):
        write("k.cl", '\n#include "sub/broken.h"\n')
        write("sub/broken.h", BROKEN)
        write("old", "precious")
        self.assert_refused(run_words("k.cl", "k", "--global", 1, "out:i4:1=old"),
                            "sub/broken.h:3:", "expected expression")
        self.assert_refused(["build", "k.cl", "-o", "old"], "sub/broken.h:3:")

    @needs_compiler
    def test_a_missing_header_is_reported_by_the_compiler(self):
        write("k.cl", '#include "absent.h"\n')
        self.assert_refused(["build", "k.cl"], "k.cl:1:", "absent.h")

    @needs_compiler
    def test_truncated_spirv_is_refused(self):
        make_spirv("k.spv")
        whole = Path("k.spv").read_bytes()
        for size in len(whole) // 8 * 4, len(whole) - 1:
            Path("k.spv").write_bytes(whole[:size])
            self.assert_refused(run_words("k.spv", "k", "--global", 1), "SPIR-V")

    def test_junk_is_refused(self):
        noise = np.random.default_rng(3).bytes(4096)
        for name, content, cause in [
            ("junk.spv", b"\x03\x02\x23\x07\0\0\1\0" + noise, "SPIR-V"),
            ("cut.xpb", ARRAYS.read_bytes()[:-100], "bundle"),
            ("junk.bin", noise, "junk.bin"),
        ]:
            Path(name).write_bytes(content)
            with self.subTest(name):
                self.assert_refused(run_words(name, "k", "--global", 1), cause)
        self.assert_refused(run_words("absent.cl", "k", "--global", 1), "absent.cl", "No such")

    def test_build_refuses_what_it_cannot_read_or_write(self):
        write("k.cl", BROKEN)
        self.assert_refused(["build", "absent.cl"], "absent.cl", "No such")
        self.assert_refused(["build", "k.cl", "-o", "absent/k.xpb"], "cannot write absent/k.xpb")
        self.assert_refused(["build", "k.cl", "-o", "./k.cl"], "would replace its source")

    def test_build_without_a_compiler_names_it(self):
        self.assert_refused(["build", SOURCE, "-o", "k.xpb"], CLANG,
                            env={**os.environ, "XPUD_TOOL_PATH": ""})


if __name__ == "__main__":
    main()
