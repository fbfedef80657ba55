"""Processes that use a GPU without xpud, with small stand-ins for NVIDIA's libraries."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness.sensors import CudaDaemon
from harness.simulated_cuda import build_cuda, build_process_list, stage_processes
from harness.xpuctl import PREFIX, XPUCTL, Case, main, wait_until

ALICE, BOB, RENDER = 54321, 54322, 54330
NO_VALUE = 2**64 - 1
NO_PROCESS = 2**22 + 1  # above the highest id that Linux gives
FIRST_PID_NAMESPACE = 0xEFFFFFFC

# Its first argument is a file to hold open, as a program on a GPU holds the device.
IN_NAMESPACE = f"""
touch /dev/nvidia0
sleep 600 <"$1" &
echo $! 4096 0 >"$2"
{PREFIX}/bin/xpud --socket x.sock --state-dir state --metrics off --config /dev/null --drivers cuda
"""


@unittest.skipUnless(shutil.which("gcc"), "gcc is not installed")
class OtherProcesses(Case):
    @classmethod
    def setUpClass(cls):
        cls.libraries = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.list = cls.libraries / "list"
        build_cuda(cls.libraries)
        build_process_list(cls.list)

    def stage(self, *rows):
        stage_processes(self.list, *rows)

    def start_daemon(self, **options):
        if os.stat("/proc/self/ns/pid").st_ino != FIRST_PID_NAMESPACE:
            self.skipTest("the tests run in a PID namespace")
        self.daemon = CudaDaemon(LD_LIBRARY_PATH=str(self.libraries), **options)
        self.addCleanup(self.daemon.stop)

    def sleeper(self, **popen):
        return self.start(600, program="sleep", **popen).pid

    def listed(self, **popen):
        return json.loads(self.xpuctl("--json", "status", **popen))["other_processes"]

    def test_they_are_shown_with_the_drivers_figures_and_a_worker_is_not(self):
        self.stage()
        self.start_daemon()
        self.start("doctor").communicate()
        worker = self.json("status")["workers"][0]["pid"]
        self.assertTrue(worker)
        Path("tra\tin\x1b").symlink_to(shutil.which("sleep"))
        busy, idle = self.start(600, program="./tra\tin\x1b").pid, self.sleeper()
        self.stage((idle, 1 << 20, 0), (worker, 1 << 29, 20), (NO_PROCESS, 1, 1), (busy, 4096, 75))
        common = {"device": 0, "uid": os.geteuid(), "tenant": self.json("status")["tenants"][0]
                  ["tenant"]}
        self.assertEqual(wait_until(self.listed, "the processes"), [
            {**common, "pid": idle, "program": "sleep", "memory_bytes": 1 << 20,
             "utilization_ratio": 0},
            {**common, "pid": busy, "program": "tra\tin\x1b", "memory_bytes": 4096,
             "utilization_ratio": 0.75}])
        for words in (["status"], ["top", "--frames", 1, "--interval", "10ms"]):
            self.assertRegex(self.xpuctl(*words), rf"WITHOUT XPUD\n +0 +75% +4.00 KiB +{busy} .* "
                             rf"tra\\x09in\\x1b\n +0 +0% +1.00 MiB +{idle} ")
        for line in ('processes{device="0"} 2', 'memory_bytes{device="0"} 1052672',
                     'utilization_ratio{device="0"} 0.75'):
            self.assertIn(f"\nxpud_other_{line}\n", self.daemon.scrape())

    @unittest.skipUnless(os.geteuid() == 0, "only root can act as other users")
    def test_a_tenant_sees_only_its_own(self):
        alice = {"user": ALICE, "group": ALICE, "extra_groups": [RENDER]}
        bob = {"user": BOB, "group": BOB, "extra_groups": []}
        if subprocess.run(["test", "-x", XPUCTL], **bob).returncode:
            self.skipTest("other users cannot reach this build")
        Path("xpud.conf").write_text(f"[access]\nusers = *\n[tenant team]\nusers = @{RENDER}\n")
        teammate, bobs = self.sleeper(**{**alice, "user": 54323}), self.sleeper(**bob)
        self.stage((teammate, NO_VALUE, 0), (bobs, 2, 0), (self.sleeper(), 3, 0))
        self.start_daemon(config=Path("xpud.conf").resolve())
        if not self.json("status")["sandboxed"]:
            self.skipTest("with no sandbox, other users are not served")
        self.daemon.folder.chmod(0o755)
        self.assertEqual(len(wait_until(self.listed, "the processes")), 3)
        self.assertEqual([(row["pid"], row["tenant"], row["memory_bytes"])
                          for row in self.listed(**alice)], [(teammate, "team", None)])
        self.assertEqual([row["pid"] for row in self.listed(**bob)], [bobs])
        self.assertNotIn("\nxpud_other_memory_bytes{", self.daemon.scrape())

    def status_in_namespace(self, held_file):
        sandbox = ["--unshare-pid", "--die-with-parent", "--bind", "/", "/", "--proc", "/proc",
                   "--dev", "/dev"]
        if not shutil.which("bwrap") or subprocess.run(["bwrap", *sandbox, "true"]).returncode:
            self.skipTest("bubblewrap cannot make a PID namespace")
        self.start(*sandbox, "sh", "-c", IN_NAMESPACE, "sh", held_file, self.list, program="bwrap",
                   env=self.environment(LD_LIBRARY_PATH=str(self.libraries)))
        return lambda: self.start("--socket", "x.sock", "status").communicate()[0]

    def test_ids_of_another_namespace_are_not_taken_for_the_daemons(self):
        status = self.status_in_namespace("/dev/null")
        wait_until(lambda: "device 0: its driver numbers them in another" in status(), "the note")
        self.assertNotIn("sleep", status())

    def test_ids_that_the_driver_translates_are_recognized(self):
        status = self.status_in_namespace("/dev/nvidia0")
        wait_until(lambda: " sleep\n" in status(), "the process")


if __name__ == "__main__":
    main()
