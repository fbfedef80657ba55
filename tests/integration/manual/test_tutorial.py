"""docs/tutorial.md as a reader follows it: its program, its mistake and its xpuctl commands."""

import shlex
from pathlib import Path

from harness.library import compile_c, needs
from harness.xpuctl import (DEVICE, FAILED, Case, code_blocks, main, needs_compiler, read_page,
                            wait_until)

PAGE = read_page("docs/tutorial.md")


def blocks(language):
    return code_blocks(PAGE, language)


@needs("cc")
@needs_compiler
class Tutorial(Case):
    def start_program(self, mistake=("", "")):
        """`mistake` is a text of the page's two files, and what to put in its place."""
        for name, language in (("tutorial.c", "c"), ("tutorial.cl", "opencl")):
            Path(name).write_text("".join(blocks(language)).replace(*mistake), encoding="utf-8")
        compile_c("tutorial.c", "tutorial")
        environment = {"XPUD_SOCKET": str(self.daemon.socket), "XPUD_DEVICE": DEVICE}
        return self.start(program="./tutorial", env=environment)

    def test_the_program_is_correct_and_xpuctl_shows_its_jobs(self):
        process = self.start_program()
        line = r"^1000003 averages in [0-9.]+ ms on the [CG]PU, all correct\n$"
        self.assertRegex(self.finish(process)[0], line)
        self.assertRegex(blocks("")[0], line)

        wait_until(lambda: len(self.json("jobs", "--pid", process.pid)) == 3, "the three jobs")
        commands = [shlex.split(command) for command in blocks("sh")[1].splitlines()]
        self.assertEqual([words[:2] for words in commands],
                         [["xpuctl", "jobs"], ["xpuctl", "profile"]])
        shown = [row.split() for row in blocks("")[2].splitlines()]
        for words in commands:
            printed = self.xpuctl(*words[1:])
            self.assertIn(printed.splitlines()[0].split(), shown)
            self.assertIn("smooth", printed)
            self.assertIn("copy", printed)

    def test_the_wrong_argument_gets_the_sentence_that_the_page_shows(self):
        process = self.start_program(("xpud_arg_i32(RADIUS)", "xpud_arg_f32(RADIUS)"))
        self.assertEqual(self.finish(process, FAILED), ("", blocks("")[1]))

    def test_the_program_notices_a_wrong_result(self):
        output, errors = self.finish(self.start_program(("j <= i + radius", "j < i")), FAILED)
        self.assertEqual(output, "")
        self.assertIn("average 0 is off by", errors)


if __name__ == "__main__":
    main()
