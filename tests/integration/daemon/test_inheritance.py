"""What the daemon's children inherit of its environment and its capabilities."""

import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness.xpuctl import BASIC, DEVICE, PREFIX, Case, main, run_words, wait_until

CAP_PERFMON = 1 << 38
NOBODY = 65534

NEEDED = {"CUDA_CACHE_MAXSIZE": "1000000000", "NVIDIA_DRIVER_CAPABILITIES": "all",
          "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE", "XPUD_CPU_DISCRETE": "0", "LC_TIME": "C",
          "LD_BIND_NOT": "", "XPUD_LABEL": "x", "UBSAN_OPTIONS": "print_stacktrace=1"}
PRIVATE = {"DATABASE_URL": "x", "AWS_SECRET_ACCESS_KEY": "x", "NVIDIA_API_KEY": "x",
           "CUDA_TOKEN": "x", "CamelCase": "x", "PATHS": "x", "MAIL": "x"}
MANAGERS = {"NOTIFY_SOCKET": "/nonexistent", "CREDENTIALS_DIRECTORY": "/nonexistent",
            "JOURNAL_STREAM": "1:1", "WATCHDOG_USEC": "1000000"}


def proc(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text(errors="replace")


def descendants(pid):
    children = [int(child) for child in proc(pid, f"task/{pid}/children").split()]
    return children + [below for child in children for below in descendants(child)]


def programs_under(pid):
    """Their ids by name, once a worker and a monitor run, and any spare compiler has gone."""
    def look():
        try:
            commands = [proc(child, "cmdline") for child in descendants(pid)]
            if any(not command or "--spare" in command for command in commands):
                return None
            found = {proc(child, "comm").strip(): child for child in descendants(pid)}
        except (FileNotFoundError, ProcessLookupError):
            return None
        return found if {"xpud-worker", "xpud-monitor"} <= set(found) else None
    return wait_until(look, "a worker and a monitor")


def variables_of(pid):
    return {entry.split("=")[0] for entry in proc(pid, "environ").split("\0")}


def run_a_job(case, *words):
    case.xpuctl(*words, *run_words(BASIC, "empty", "--global", "1"))


@unittest.skipUnless(os.geteuid() == 0, "only root can read a sandbox's first process")
class Environment(Case):
    def environments(self):
        """Of every process under the daemon, bubblewrap and the sandbox's first included."""
        run_a_job(self)
        return {name: variables_of(pid)
                for name, pid in programs_under(self.daemon.process.pid).items()}

    def use_config(self, text, **variables):
        config = Path.cwd() / "xpud.conf"
        config.write_text(text)
        self.use_daemon(warm=True, config=config, **variables)
        return config

    def test_children_get_what_drivers_need_and_nothing_else(self):
        for setting in ("auto", "off"):
            self.use_config(f"[daemon]\nsandbox = {setting}\n", **NEEDED, **PRIVATE, **MANAGERS)
            for name, variables in self.environments().items():
                with self.subTest(sandbox=setting, program=name):
                    self.assertLessEqual({*NEEDED, "PATH"}, variables)
                    self.assertEqual(variables & {*PRIVATE, *MANAGERS}, set())

    def test_the_operator_adds_any_but_the_service_managers(self):
        self.use_config("[daemon]\nenvironment = NVIDIA_API_KEY, DATABASE_*, NOTIFY_*, "
                        "CREDENTIALS_DIRECTORY\n", **PRIVATE, **MANAGERS)
        for variables in self.environments().values():
            self.assertEqual(variables & {*PRIVATE, *MANAGERS}, {"NVIDIA_API_KEY", "DATABASE_URL"})

    def test_a_reload_applies_to_the_next_worker(self):
        config = self.use_config("", **PRIVATE)
        config.write_text("[daemon]\nenvironment = DATABASE_URL\n")
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in self.daemon.said(), "the reload")
        self.assertIn("DATABASE_URL", self.environments()["xpud-worker"])


class UnderExec(Case):
    """A daemon that is itself started by `xpuctl exec`, as in a shell that was."""

    def variables_of_exec(self):
        entries = self.xpuctl("exec", "env", "-0").split("\0")[:-1]
        return dict(entry.split("=", 1) for entry in entries)

    def devices_with(self, variables):
        self.use_daemon(warm=True, drivers="level_zero,cpu", **variables)
        return [device["uuid"] for device in self.json("devices")]

    def test_it_does_not_serve_the_other_daemons_devices(self):
        variables = self.variables_of_exec()
        self.assertEqual(self.devices_with(variables), self.devices_with({}))

    @unittest.skipUnless(os.geteuid() == 0, "only root can read a sandbox's first process")
    def test_its_children_get_other_drivers_but_none_of_a_clients_libraries(self):
        variables = self.variables_of_exec()
        Path("alias.so").symlink_to(variables["ZE_ENABLE_ALT_DRIVERS"])
        variables["ZE_ENABLE_ALT_DRIVERS"] += f",libze_other.so,{Path.cwd()}/alias.so"
        self.use_daemon(warm=True, **variables)
        run_a_job(self)
        for name, pid in programs_under(self.daemon.process.pid).items():
            with self.subTest(name):
                self.assertIn("ZE_ENABLE_ALT_DRIVERS=libze_other.so",
                              proc(pid, "environ").split("\0"))
                self.assertNotRegex(proc(pid, "maps"), r"libze_xpud\.so|libxpud")


def capabilities(pid, kind):
    return int(proc(pid, "status").split(f"\n{kind}:")[1].split()[0], 16)


@unittest.skipUnless(os.geteuid() == 0 and capabilities("self", "CapPrm") & CAP_PERFMON and
                     shutil.which("setpriv"), "it takes root and setpriv to give CAP_PERFMON")
class Capabilities(Case):
    def test_only_a_monitor_gets_the_services_capability_and_the_sandbox_still_works(self):
        as_nobody = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        if subprocess.run(["setpriv", *as_nobody, "bwrap", "--unshare-all", "--ro-bind", "/", "/",
                           "--proc", "/proc", PREFIX / "bin/xpud", "--version"],
                          capture_output=True).returncode != 0:
            self.skipTest("the user nobody cannot run this build in a sandbox")
        os.chown(".", NOBODY, NOBODY)
        daemon = self.start(*as_nobody, "--inh-caps=+perfmon", "--ambient-caps=+perfmon",
                            PREFIX / "bin/xpud", "--socket", "x.sock", "--state-dir", "state",
                            "--config", "/dev/null", "--metrics", "off",
                            *(["--drivers", "cpu"] if DEVICE == "cpu" else []), program="setpriv")
        self.assertTrue(any("listening on" in line for line in daemon.stderr))
        run_a_job(self, "--socket", "x.sock")
        self.assertTrue(self.json("--socket", "x.sock", "status")["sandboxed"])
        programs = programs_under(daemon.pid)
        self.assertEqual(capabilities(programs["xpud-monitor"], "CapEff"), CAP_PERFMON)
        self.assertEqual(capabilities(programs["xpud-worker"], "CapPrm"), 0)
        daemon.terminate()
        self.finish(daemon)


if __name__ == "__main__":
    main()
