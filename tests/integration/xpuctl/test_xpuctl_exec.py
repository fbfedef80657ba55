#!/usr/bin/python3
"""xpuctl exec, and what else a run learns of its own jobs: their label and their text."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from harness.xpuctl import (BASIC, DEVICE, FAILED, KERNELS, PREFIX, UNREACHABLE, USAGE, XPUCTL,
                            Case, main, run_words, wait_until)

PRINTING = KERNELS / "printing.xpb"
SAY = [XPUCTL, *run_words(PRINTING, "say", "--global", 1, 7)]
EMPTY = run_words(BASIC, "empty", "--global", 1)


def shell(script, *words):
    return ["--", "sh", "-c", script, "sh", *words]


def kernel_counts(profile):
    return {row["kernel"]: row["count"] for row in profile if row["kernel"]}


class Program(Case):
    def start_cat(self, *words):
        """Returns once cat runs under xpuctl exec, which it does until its input ends."""
        process = self.start("exec", *words, "cat", stdin=subprocess.PIPE)
        print(file=process.stdin, flush=True)
        self.assertEqual(process.stdout.readline(), "\n")
        return process

    def test_words_and_streams_are_the_programs(self):
        words = ["--json", "--help", "--", "", "a b", "$HOME", "*"]
        for start in (["exec", "--"], ["exec"]):
            output = self.xpuctl(*start, "printf", "%s|", *words)
            self.assertEqual(output, "|".join(words) + "|")
        Path("input").write_text("in\n")
        with open("input") as source:
            process = self.start("exec", *shell("cat; echo error >&2"), stdin=source)
            self.assertEqual(self.finish(process), ("in\n", "error\n"))

    def test_it_inherits_what_xpuctl_did(self):
        def arrange():
            os.close(0)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        for words in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
            direct = subprocess.check_output(words, preexec_fn=arrange, text=True)
            self.assertEqual(self.xpuctl("exec", *words, preexec_fn=arrange), direct)

    def test_the_environment_names_the_platform_and_the_daemon(self):
        Path("link").symlink_to(self.daemon.folder)
        inherited = self.environment(OCL_ICD_FILENAMES="other.so", XPUD_SOCKET="/nonexistent",
                                     ONEAPI_DEVICE_SELECTOR="opencl:cpu", XPUD_MIGRATE="0")
        output = self.xpuctl("exec", "--socket", "link/xpud.sock", "--device", DEVICE, "env", "-0",
                             env=inherited)
        seen = dict(entry.split("=", 1) for entry in output.split("\0")[:-1])
        platform = str(PREFIX / "lib/libxpud-opencl.so.1")
        self.assertEqual(seen, {**inherited, "XPUD_SOCKET": str(self.daemon.socket.resolve()),
                                "XPUD_DEVICE": DEVICE, "OCL_ICD_VENDORS": platform,
                                "OCL_ICD_FILENAMES": platform,
                                "ZE_ENABLE_ALT_DRIVERS": str(PREFIX / "lib/libze_xpud.so.1"),
                                "SYCL_DEVICE_ALLOWLIST": "BackendName:level_zero",
                                "ONEAPI_DEVICE_SELECTOR": "level_zero:*"})

    def test_only_a_discrete_device_brings_the_preloaded_library(self):
        def preloads(**variables):
            maps = self.xpuctl("exec", "cat", "/proc/self/maps", env=self.environment(**variables))
            return "libxpud-preload.so" in maps

        self.use_daemon(drivers="cpu")
        self.assertFalse(preloads())
        self.use_daemon(drivers="cpu", XPUD_CPU_DISCRETE="1")
        self.assertTrue(preloads())
        self.assertFalse(preloads(XPUD_MIGRATE="0"))
        self.assert_refused(["exec", "true"], "XPUD_MIGRATE is 'no'",
                            env=self.environment(XPUD_MIGRATE="no"))
        # A second xpuctl finds the library there, and must start behind it with any sanitizer.
        listed = self.xpuctl("exec", XPUCTL, "exec", "printenv", "LD_PRELOAD")
        self.assertEqual(listed, f"{PREFIX}/lib/xpud/libxpud-preload.so\n")

    @unittest.skipUnless(shutil.which("clinfo"), "clinfo is not installed")
    @unittest.skipIf(b"libasan" in XPUCTL.read_bytes(), "clinfo cannot load a sanitized platform")
    def test_xpud_is_the_only_platform(self):
        lines = self.xpuctl("exec", "--device", DEVICE, "clinfo", "--list").splitlines()
        self.assertEqual(lines[0], "Platform #0: xpud")
        self.assertEqual(len(lines), 2)

    def test_the_exit_status_is_a_shells(self):
        self.finish(self.start("exec", *shell("exit 42")), 42)
        self.finish(self.start("exec", *shell("kill -USR2 $$")), 128 + signal.SIGUSR2)
        Path("plain").write_text("touch ran\n")
        Path("script").write_text("touch ran\n")
        Path("script").chmod(0o755)
        here = self.environment(PATH="/nonexistent:")
        for program, status in (("missing", 127), ("./missing", 127), ("", 127), ("plain", 126),
                                ("./plain", 126), ("script", 126), ("/", 126)):
            with self.subTest(program):
                self.assert_refused(["exec", "--profile", "-o", "profile", "--", program],
                                    f"cannot run {program}", status=status, env=here)

    def test_nothing_runs_after_a_refusal(self):
        for words, cause, status in (
            (["--socket", "none.sock"], "no daemon answers", UNREACHABLE),
            (["--device", "99"], "99", FAILED),
            (["--profile", "-o", "no/profile"], "no/profile", FAILED),
            (["-o", "profile"], "needs --profile", USAGE),
            (["--label", "x" * 64], "--label: a label is at most 63 bytes", USAGE),
        ):
            with self.subTest(words):
                self.assert_refused(["exec", *words, "touch", "ran"], cause, status=status)
        self.assert_refused(["exec", "--"], "too few arguments", status=USAGE)

    def test_signals_reach_it(self):
        process = self.start_cat("--profile")
        process.terminate()
        process.wait()
        self.assertIn("KERNEL", self.finish(process, 128 + signal.SIGTERM)[1])

        process = self.start_cat()
        process.kill()
        self.assertEqual(process.stdout.read(), "")

    def test_an_interrupt_ends_xpuctl_as_it_did_the_program(self):
        def arrange():
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        process = self.start("exec", "--profile", "-o", "profile", *shell("kill -INT $$"),
                             preexec_fn=arrange)
        self.finish(process, -signal.SIGINT)
        self.assertIn("KERNEL", Path("profile").read_text())
        self.finish(self.start("exec", *shell("exit 130")), 130)

    def test_ctrl_c_reaches_it_once(self):
        # Signals are taken in order of their numbers, so a relayed SIGINT would precede SIGTERM.
        script = ("import signal as s; both = [s.SIGINT, s.SIGTERM]\n"
                  "s.pthread_sigmask(s.SIG_BLOCK, both); print(flush=True)\n"
                  "for _ in both: print(s.sigwait(both).name, flush=True)")
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        process = self.start("exec", sys.executable, "-c", script, start_new_session=True,
                             preexec_fn=lambda: os.open(os.ttyname(terminal), os.O_RDWR))
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.write(keyboard, b"\x03")
        self.assertEqual(process.stdout.readline(), "SIGINT\n")
        process.send_signal(signal.SIGCONT)
        process.terminate()
        self.assertEqual(self.finish(process), ("SIGTERM\n", ""))

    def test_the_profile_has_this_runs_jobs_alone(self):
        script = '"$@"; touch halfway; read -r line; "$@"; exit 5'
        process = self.start("exec", "--profile", "--json", "-o", "profile.json", "--label",
                             "é" * 31, *shell(script, *SAY), stdin=subprocess.PIPE)
        wait_until(Path("halfway").exists, "the first kernel")
        output, errors = self.finish(self.start("exec", "--profile", "--label", "é" * 31, *SAY))
        self.assertRegex(errors, r"\AKERNEL +COUNT.*\nsay +1 +0 .*\n\Z")
        self.assertNotIn("KERNEL", output)
        self.xpuctl(*EMPTY)

        self.assertEqual(self.finish(process, 5)[1], "")
        self.assertEqual(kernel_counts(json.loads(Path("profile.json").read_text())), {"say": 2})
        self.assertEqual(kernel_counts(self.json("profile", "--label", "éé* exec-*")), {"say": 3})

    def test_a_run_with_no_job_is_pointed_out(self):
        note = "Note: the program ran no job on xpud. It may have fallen back to its own code.\n"
        here = self.environment(TMPDIR=os.getcwd())
        self.assertTrue(self.finish(self.start("exec", "--profile", "true", env=here))[1]
                        .endswith(note))
        self.assertEqual(os.listdir(), [])
        self.assertEqual(json.loads(self.finish(self.start("exec", "--profile", "--json",
                                                           "true"))[1]), [])

    def test_a_lost_profile_is_reported(self):
        self.use_daemon(killed=True)
        process = self.start_cat("--profile", "-o", "profile")
        self.daemon.stop()
        self.assertIn("no profile: no daemon answers", self.finish(process, UNREACHABLE)[1])
        self.assertEqual(os.listdir(), [])

    def test_the_environment_gives_the_first_label(self):
        self.xpuctl(*EMPTY, env=self.environment(XPUD_LABEL="batch 17"))
        self.assertEqual(self.json("jobs", "--limit", 1)[0]["label"], "batch 17")
        self.xpuctl(*EMPTY, "--label", "own", env=self.environment(XPUD_LABEL="batch 17"))
        self.assertEqual(self.json("jobs", "--limit", 1)[0]["label"], "own")
        for label, cause in (("x" * 64, "is at most 63 bytes"), ("\udcff", "must be UTF-8")):
            bad = self.environment(XPUD_LABEL=label)
            self.assert_refused(EMPTY, f"XPUD_LABEL: a label {cause}", env=bad)
            self.assert_refused(["exec", "true"], f"XPUD_LABEL: a label {cause}", status=USAGE,
                                env=bad)

    def test_run_shows_what_a_kernel_prints(self):
        self.assertRegex(self.xpuctl(*SAY[1:]), r"\Anumber 7\nsay ran on device")
        self.assertEqual(self.json(*SAY[1:])["printed"], "number 7\n")
        escape = run_words(PRINTING, "say", "--global", 1, 0)
        self.assertRegex(self.xpuctl(*escape), r"\Aa\\x1bb\nsay ran")


if __name__ == "__main__":
    main()
