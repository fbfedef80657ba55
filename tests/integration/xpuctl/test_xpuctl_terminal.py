#!/usr/bin/python3
"""xpuctl top, and what xpuctl does only on a terminal: colour and progress."""

import fcntl
import json
import os
import re
import signal
import struct
import subprocess
import termios
from pathlib import Path

from harness.held_run import HeldRun
from harness.xpuctl import (BASIC, DONE, UNREACHABLE, XPUCTL, Case, Daemon, find_tool, llvm_tool,
                            main, needs_compiler, run_words, wait_until)

ENTER, LEAVE, HOME = "\033[?1049h", "\033[?25h\033[?1049l", "\033[H"
HOSTILE, HOSTILE_SHOWN = 'a"\033[2J\n', r'a"\x1b[2J\x0a'


class Terminal:
    """A pseudo-terminal, and all that has been written to it."""

    def __init__(self, case, rows=24, columns=100):
        self.case = case
        self.master, self.slave = os.openpty()
        case.addCleanup(os.close, self.master)
        case.addCleanup(os.close, self.slave)
        os.set_blocking(self.master, False)
        self.resize(rows, columns)
        self.first_mode = self.mode()
        self.written = b""
        self.seen = 0

    def start(self, *words, variables=(), **popen):
        """It is the program's controlling terminal, unless that gets a process group instead."""
        environment = self.case.environment(TERM="xterm", NO_COLOR="") | dict(variables)

        def prepare():
            for number in signal.SIGINT, signal.SIGHUP, signal.SIGTSTP:
                signal.signal(number, signal.SIG_DFL)
            if "process_group" not in popen:
                os.setsid()
                fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)

        streams = {"stdin": self.slave, "stdout": self.slave, **popen}
        return self.case.start(*words, env=environment, preexec_fn=prepare, **streams)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def mode(self):
        return termios.tcgetattr(self.slave)

    def text(self):
        try:
            while True:
                self.written += os.read(self.master, 65536)
        except BlockingIOError:
            return self.written.decode(errors="replace")

    def expect(self, pattern):
        """Waits for a match after the last one."""
        found = wait_until(lambda: re.compile(pattern, re.S).search(self.text(), self.seen),
                           f"{pattern!r} on the terminal")
        self.seen = found.end()
        return found

    def finish(self, process, status=DONE):
        """Reads on meanwhile, or the program could wait for room. Returns its two pipes' text."""
        wait_until(lambda: self.text() is not None and process.poll() is not None, "its exit")
        return self.case.finish(process, status)

    def assert_restored(self):
        self.expect(re.escape(LEAVE))
        self.case.assertEqual(self.mode(), self.first_mode)


def hold_hostile_run(case, **options):
    """Both the program and its input have a hostile name."""
    os.mkdir("bin")
    os.symlink(XPUCTL, f"bin/{HOSTILE}")
    os.symlink("/dev/stdin", HOSTILE)
    return HeldRun(case, program=f"bin/{HOSTILE}", source=HOSTILE, **options)


class Top(Case):
    def start_top(self, *words, **popen):
        terminal = Terminal(self)
        top = terminal.start("top", *words, **popen)
        terminal.expect(re.escape(ENTER) + ".*healthy.*JOBS/S")
        self.assertFalse(terminal.mode()[3] & (termios.ECHO | termios.ICANON))
        return terminal, top

    def test_q_and_ctrl_c_leave(self):
        for key in b"q", b"\x03":
            terminal, top = self.start_top("--interval", "1h")
            os.write(terminal.master, key)
            terminal.finish(top)
            terminal.assert_restored()

    def test_a_signal_ends_it_with_the_terminal_restored(self):
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1:
            terminal, top = self.start_top()
            top.send_signal(number)
            terminal.finish(top, -number)
            terminal.assert_restored()

    def test_the_terminal_is_the_shells_while_it_is_suspended(self):
        terminal, top = self.start_top("--interval", "1h", process_group=0)
        top.send_signal(signal.SIGTSTP)
        wait_until(lambda: os.waitid(os.P_PID, top.pid, os.WSTOPPED | os.WNOHANG), "it to stop")
        terminal.assert_restored()
        top.send_signal(signal.SIGCONT)
        terminal.expect(re.escape(ENTER) + ".*healthy")
        os.write(terminal.master, b"q")
        terminal.finish(top)
        terminal.assert_restored()

    def test_it_fits_a_window_that_changes_and_names_stay_text(self):
        client = hold_hostile_run(self)
        terminal, top = self.start_top("--interval", "1h")
        terminal.expect(rf"{client.process.pid} +\S+ +{re.escape(HOSTILE_SHOWN)}")
        terminal.resize(7, 30)
        terminal.expect(re.escape(HOME))
        os.write(terminal.master, b"q")
        terminal.finish(top)
        frame = terminal.text().split(HOME)[-1]
        lines = re.sub(r"\033\[[?\d;]*[a-zA-Z]|\r", "", frame).split("\n")
        self.assertEqual((len(lines), max(map(len, lines))), (7, 30), lines)
        self.assertNotIn("\033[2J", terminal.text())
        self.finish(client.resume())

    def test_it_outlasts_a_daemon_that_stops_goes_and_returns(self):
        first = Daemon()
        self.addCleanup(first.kill)
        os.symlink(first.socket, "socket")
        words = ["--socket", "socket", "--interval", "50ms"]
        terminal, top = self.start_top(*words)
        leaver_terminal, leaver = self.start_top(*words)
        stayer_terminal, stayer = self.start_top(*words)
        piped = self.start("top", "--json", *words)
        self.assertIn("interval_ns", json.loads(piped.stdout.readline()))

        first.process.send_signal(signal.SIGSTOP)
        leaver_terminal.expect("the daemon does not answer")
        os.write(leaver_terminal.master, b"q")
        leaver_terminal.finish(leaver)
        leaver_terminal.assert_restored()

        first.kill()
        self.finish(piped, UNREACHABLE)
        stayer_terminal.expect("unreachable")
        os.write(stayer_terminal.master, b"q")
        self.assertIn("daemon", stayer_terminal.finish(stayer, UNREACHABLE)[1])
        stayer_terminal.assert_restored()

        terminal.expect("unreachable")
        os.remove("socket")
        os.symlink(self.daemon.socket, "socket")
        terminal.expect("healthy.* 0% ")
        os.write(terminal.master, b"q")
        terminal.finish(top)
        terminal.assert_restored()

    def test_frames_follow_one_another_where_there_is_no_screen(self):
        text = self.xpuctl("top", "--frames", 3, "--interval", "10ms")
        self.assertEqual(len(re.findall(r"(?m)^\d\d:\d\d:\d\d  xpud \S+ is healthy", text)), 3)
        self.assertNotIn("\033", text)
        terminal = Terminal(self)
        terminal.start("top", "--interval", "10ms", variables={"TERM": "dumb"})
        terminal.expect("healthy.*healthy")
        self.assertNotIn("\033", terminal.text())

    def test_the_rates_add_up_to_the_jobs_that_ran(self):
        def count_jobs():
            return sum(row["usage"]["jobs"] for row in self.json("status")["tenants"])
        top = self.start("top", "--json", "--interval", "10ms")
        top.stdout.readline()
        before = count_jobs()
        ran = self.launch(BASIC, "churn", "--global", 1, "out:u4:1=x.npy", 100000)
        expected = count_jobs() - before
        self.assertGreaterEqual(expected, 3)
        counted, busy = 0, 0

        def add_frame():
            nonlocal counted, busy
            frame = json.loads(top.stdout.readline())
            device, = [row for row in frame["devices"] if row["index"] == ran["device"]]
            counted += round(device["jobs_per_second"] * frame["interval_ns"] / 1e9)
            busy += device["busy_ratio"]
            self.assertLessEqual(device["busy_ratio"], 1)
            return counted >= expected
        wait_until(add_frame, "the jobs to be counted")
        self.assertEqual(counted, expected)
        self.assertGreater(busy, 0)


class Colour(Case):
    def show(self, *words, **variables):
        terminal = Terminal(self)
        terminal.finish(terminal.start(*words, variables=variables))
        return terminal.text()

    def test_only_a_terminal_that_wants_it_gets_it(self):
        self.assertIn("\033[32mhealthy\033[m", self.show("status"))
        for text in (self.show("status", NO_COLOR="1"), self.show("status", TERM="dumb"),
                     self.show("status", "--json"), self.xpuctl("status")):
            self.assertIn("healthy", text)
            self.assertNotIn("\033", text)


class Progress(Case):
    def test_a_slow_transfer_shows_on_a_terminal_and_is_erased(self):
        terminal = Terminal(self)
        held = hold_hostile_run(self, start=terminal.start, stdout=subprocess.PIPE,
                                stderr=terminal.slave)
        terminal.expect(rf"\r\[\d+ s\] Reading {re.escape(HOSTILE_SHOWN)}: 0 B of 256 B \(0%\)")
        client = held.resume()
        wait_until(lambda: terminal.text() and client.poll() is not None, "its exit")
        self.assertEqual(client.returncode, DONE)
        self.assertRegex(client.stdout.read(), r"\Aincrement ran on device [^\033]*\Z")
        self.assertTrue(terminal.text().endswith("\r\033[K"))

    def test_a_long_job_shows_on_a_terminal_only(self):
        self.use_daemon(killed=True, warm=True)
        words = run_words(BASIC, "hold", "--global", 1)
        piped = self.start(*words, "out:u4:2=a.npy")
        wait_until(lambda: self.json("jobs"), "the first one's output to be zeroed")
        terminal = Terminal(self)
        terminal.start(*words, "out:u4:2=b.npy", "--own-worker", stderr=terminal.slave)
        terminal.expect(r"\[\d+ s\] Running hold")
        self.daemon.kill()
        self.assertRegex(self.finish(piped, UNREACHABLE)[1], r"\Axpuctl: [^\033\n]*\n\Z")

    @needs_compiler
    def test_a_slow_build_shows(self):
        os.mkdir("bin")
        clang = llvm_tool("clang")
        os.symlink(Path(find_tool(clang)).resolve().parents[1] / "lib", "lib")  # its headers
        tool = Path("bin", clang)
        os.mkfifo("gate")
        tool.write_text(f"#!/bin/sh\nread -r word <{Path.cwd()}/gate\nexit 1\n")
        tool.chmod(0o755)
        Path("k.cl").write_text("kernel void k(void) {}")
        gate = self.enterContext(open("gate", "r+b", buffering=0))
        terminal = Terminal(self)
        folders = f"{Path.cwd()}/bin:{Path(find_tool(llvm_tool('llvm-spirv'))).parent}"
        build = terminal.start("build", "k.cl", stderr=terminal.slave,
                               variables={"XPUD_TOOL_PATH": folders})
        terminal.expect(r"\[\d+ s\] Compiling k.cl")
        gate.write(b"\n" * 10)
        terminal.expect(r"\r\033\[Kxpuctl: ")
        self.assertEqual(build.wait(), 1)


if __name__ == "__main__":
    main()
