#!/usr/bin/python3
"""xpuctl doctor, with a daemon that is well, lacks something, fails, or is not there."""

import contextlib
import json
import os
import re
import signal
import socket
import unittest
from http.client import HTTPConnection
from pathlib import Path

from harness.xpuctl import (DEADLINE_S, DEVICE, DONE, FAILED, UNREACHABLE, Case, main,
                            tools_without_clang, wait_until)

STEPS = ["context", "memory", "copy", "fill", "module", "kernel"]
on_cpu = unittest.skipUnless(DEVICE == "cpu", "it changes the CPU device")


class Doctor(Case):
    def examine(self, *words, status=DONE):
        doctor = self.start("doctor", "--json", "--timeout", f"{DEADLINE_S}s", *words)
        report = json.loads(self.finish(doctor, status)[0])
        self.assertEqual(report["ok"], status == DONE)
        return report["checks"]

    def find(self, checks, section, name):
        check, = [row for row in checks if (row["section"], row["check"]) == (section, name)]
        return check

    def assert_steps(self, checks, results):
        steps = [(row["check"], row["result"]) for row in checks if row["section"] == "self_test"]
        self.assertEqual(steps, list(zip(STEPS, results)))

    def test_a_daemon_that_is_well_passes_every_step(self):
        checks = self.examine("--device", DEVICE)
        self.assert_steps(checks, ["ok"] * 6)
        self.assertEqual(self.find(checks, "machine", "socket")["result"], "ok")
        self.assertIn(os.uname().release, self.find(checks, "machine", "linux")["message"])
        wait_until(lambda: self.json("jobs", "--label", "xpuctl doctor", "--kind", "kernel"),
                   "its kernel in the history")

        environment = self.environment(XPUD_NO_PINNED="1", XPUD_PASSWORD="hunter2")
        text = self.xpuctl("doctor", env=environment)
        self.assertRegex(text, r"(?s)\AThis machine.*\nThe daemon.*\nSelf-test.*\nAll is well: ")
        self.assertEqual(text.count("\nSelf-test"), len(self.json("devices")))
        self.assertNotIn("hunter2", text)
        wait_until(lambda: not self.json("clients"), "its connections to end")

    def test_with_no_daemon_it_still_looks_at_the_machine(self):
        name = 'a"\033[2J\n'
        checks = self.examine("--socket", name, status=UNREACHABLE)
        self.assertEqual(self.find(checks, "machine", "socket")["message"],
                         f"{name} does not exist")
        self.assertEqual(self.find(checks, "daemon", "connection")["result"], "failed")
        self.assertLessEqual({"gpu", "library", "compiler", "sandbox"},
                             {row["check"] for row in checks})
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stale:
            stale.bind(name)
        text = self.finish(self.start("doctor", "--socket", name), UNREACHABLE)[0]
        self.assertRegex(text, r'FAILED +connection +no daemon answers at a"\\x1b\[2J\\x0a')
        self.assertNotIn("\033", text)

    def test_a_daemon_that_does_not_answer_is_given_up(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as silent:
            silent.bind("silent")
            silent.listen()
            checks = self.examine("--socket", "silent", "--timeout", "20ms", status=UNREACHABLE)
        self.assertIn("did not answer within 20.0 ms",
                      self.find(checks, "daemon", "connection")["message"])

    def test_a_failed_reload_shows_until_one_succeeds(self):
        def metric():
            with contextlib.closing(HTTPConnection(self.daemon.metrics_address())) as connection:
                connection.request("GET", "/metrics")
                page = connection.getresponse().read().decode()
            return re.search(r"^xpud_config_last_reload_successful (\d)$", page, re.M)[1]

        def reload(outcome):
            self.daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda: metric() == outcome, "the reload")

        config = Path.cwd() / "xpud.conf"
        config.write_text("[history]\nsize = 32M\n")
        self.use_daemon(warm=True, metrics=True, config=config)
        self.assertEqual(metric(), "1")
        for spoil, cause in [(lambda: config.write_text("[history]\nsize = lots\n"), "lots"),
                             (config.unlink, "No such file")]:
            spoil()
            reload("0")
            status = json.loads(self.start("status", "--json").communicate()[0])
            problem, = status["problems"]
            self.assertRegex(problem, f"^the reload failed, so the old .*xpud.conf.*{cause}")
            self.assertEqual([status["healthy"], status["history"]["limit_bytes"]],
                             [False, 32 << 20])
            self.assertIn(problem, self.start("status").communicate()[0])
            checks = self.examine("--device", DEVICE, status=FAILED)
            self.assertEqual(self.find(checks, "daemon", "health")["message"], problem)
            self.assert_steps(checks, ["ok"] * 6)

            config.write_text("[history]\nsize = 32M\n")
            reload("1")
            self.assertEqual(self.json("status")["problems"], [])

    def test_an_unknown_device_fails(self):
        checks = self.examine("--device", "tpu", status=FAILED)
        self.assertIn("tpu", self.find(checks, "self_test", "context")["message"])

    @on_cpu
    def test_it_says_why_a_device_is_missing(self):
        self.use_daemon(killed=True, XPUD_CPU_THREADS="none")
        checks = self.examine(status=FAILED)
        self.assertEqual(self.find(checks, "daemon", "health")["message"], "there is no device")
        self.assertIn("cpu: ", self.find(checks, "daemon", "driver")["message"])

    @on_cpu
    def test_a_worker_that_is_stuck_fails_at_the_timeout(self):
        self.examine()
        worker, = [row["pid"] for row in self.json("status")["workers"]]
        os.kill(worker, signal.SIGSTOP)
        self.addCleanup(os.kill, worker, signal.SIGCONT)

        def find_timeout():
            """On a slow machine it may be the daemon's answer that misses so short a time."""
            output, _ = self.start("doctor", "--json", "--timeout", "300ms").communicate()
            return [row for row in json.loads(output)["checks"] if row["section"] == "self_test"]
        last = wait_until(find_timeout, "the self-test to start")[-1]
        self.assertEqual(last["result"], "failed")
        self.assertIn("not done after 300 ms", last["message"])

    @on_cpu
    def test_a_builtin_kernel_stands_in_for_source_and_a_lost_device_fails(self):
        self.use_daemon(killed=True, warm=True, XPUD_TOOL_PATH=tools_without_clang(),
                        XPUD_CPU_LOSE_DEVICE_AFTER="3")
        checks = self.examine()
        self.assert_steps(checks, ["ok"] * 6)
        self.assertIn("built-in", self.find(checks, "self_test", "module")["message"])
        checks = self.examine(status=FAILED)
        self.assert_steps(checks, ["ok"] * 5 + ["failed"])
        self.assertEqual(self.find(checks, "self_test", "kernel")["device"], 0)


if __name__ == "__main__":
    main()
