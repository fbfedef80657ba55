"""libxpud as a programmer meets it: the README's program, the header, exports and the manual."""

import os
import re
import subprocess
from pathlib import Path

from harness.library import LIBRARY, compile_c, header_code, needs, output_of
from harness.xpuctl import BASIC, DEVICE, Case, code_blocks, main, needs_compiler, read_page

# Around the retry loop of docs/faults.md. The frame's kernel faults, and a later submit meets that.
FAULTY_FRAMES = r"""
#include <stdio.h>
#include <xpud.h>

static const xpud_kernel *store_at;
static int frames;

static xpud_status submit_frame(xpud_queue *queue)
{
    const xpud_arg args[] = {xpud_arg_pointer(NULL), xpud_arg_u64(4), xpud_arg_u32(1)};
    const xpud_range range = {.dimensions = 1, .global = {1}};
    xpud_event event;
    frames++;
    if (xpud_launch(queue, store_at, &range, args, 3, &event) == XPUD_OK)
        xpud_event_wait(event, XPUD_FOREVER);
    return xpud_launch(queue, store_at, &range, args, 3, NULL);
}

RETRY_LOOP

int main(int argc, char **argv)
{
    xpud_context *context;
    xpud_queue *queue;
    xpud_module *module;
    if (xpud_open(NULL, &context) || xpud_queue_open(context, NULL, &queue) ||
        xpud_module_load_file(context, argv[argc - 1], NULL, &module) ||
        xpud_module_find_kernel(module, "store_at", &store_at) || run_frame(queue) == XPUD_OK)
        return 1;
    printf("%d frame: %s\n", frames, xpud_last_error());
    return 0;
}
"""


class Library(Case):
    @needs("cc")
    @needs_compiler
    def test_the_readmes_program_compiles_and_runs(self):
        readme = read_page("README.md")
        Path("first.c").write_text(code_blocks(readme, "c")[0], encoding="utf-8")
        compile_c("first.c", "first")
        environment = {"XPUD_SOCKET": str(self.daemon.socket), "XPUD_DEVICE": DEVICE}
        printed = self.xpuctl(program="./first", env=environment)
        self.assertRegex(printed, r"^999 squared is 998001, in [0-9.]+ us\n$")

    @needs("cc", "pkg-config")
    @needs_compiler
    def test_the_readmes_command_builds_and_runs_its_program_with_nothing_installed(self):
        readme = read_page("README.md")
        Path("first.c").write_text(code_blocks(readme, "c")[0], encoding="utf-8")
        command, = [text for text in code_blocks(readme, "sh") if "first.c" in text]
        environment = {"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": f"{LIBRARY.parent}/pkgconfig",
                       "XPUD_SOCKET": str(self.daemon.socket), "XPUD_DEVICE": DEVICE}
        printed = self.finish(self.start("-c", command, program="sh", env=environment))[0]
        self.assertRegex(printed, r"^999 squared is 998001, ")

    @needs("cc")
    def test_the_manuals_retry_loop_does_not_repeat_its_own_fault(self):
        loop = code_blocks(read_page("docs/faults.md"), "c")[0]
        Path("retry.c").write_text(FAULTY_FRAMES.replace("RETRY_LOOP", loop), encoding="utf-8")
        compile_c("retry.c", "retry")
        environment = {"XPUD_SOCKET": str(self.daemon.socket), "XPUD_DEVICE": DEVICE}
        printed = self.xpuctl(BASIC, program="./retry", env=environment)
        self.assertRegex(printed, r"^1 frame: .*kernel store_at of this program faulted")

    @needs("cc", "c++")
    def test_the_header_compiles_alone_as_c_and_cpp(self):
        Path("use.c").write_text("#include <xpud.h>\nint main(void) { return !xpud_version(); }\n")
        for compiler in (["cc", "-std=c99"], ["c++", "-std=c++11", "-x", "c++"]):
            compile_c("use.c", "use", compiler)
            self.assertEqual(subprocess.run(["./use"]).returncode, 0)

    def test_the_manual_names_only_what_the_header_declares(self):
        name = r"\b(?:xpud|XPUD)_\w+"
        variables = {"XPUD_COPY_THREADS", "XPUD_DEVICE", "XPUD_LABEL", "XPUD_NO_PINNED",
                     "XPUD_SOCKET", "XPUD_TOOL_PATH", "xpud_worker_restarts_total"}
        known = set(re.findall(name, header_code())) | variables
        for page in ("faults", "kernels", "library", "porting", "tutorial"):
            with self.subTest(page):
                text = read_page(f"docs/{page}.md")
                shown = set(re.findall(name, text))
                self.assertTrue(shown)
                self.assertEqual(shown - known, set())

    @needs("nm", "readelf")
    def test_it_exports_the_header_and_links_only_libc(self):
        code = header_code()
        declared = set(re.findall(r"\b(xpud_\w+)\((?!\*)", code))
        declared -= set(re.findall(r"typedef \w+ (xpud_\w+)\(", code))
        exported = re.findall(r" T (\w+)", output_of("nm", "-D", "--defined-only", LIBRARY))
        self.assertEqual(set(exported), declared)
        needed = re.findall(r"NEEDED.*\[(lib[\w-]+)\.so", output_of("readelf", "-d", LIBRARY))
        self.assertEqual(set(needed), {"libc"})


if __name__ == "__main__":
    main()
