"""On a real NVIDIA GPU: the readings against nvidia-smi, and kernels of known length.

Each test prints all of its comparisons, and only then fails on those that were off. They
share a daemon and are numbered for their order: the first needs an idle GPU, and the second counts
the kernels in the history.
"""

import json
import os
import shutil
import socket
import subprocess
import time
import unittest

from harness.sensors import CudaDaemon
from harness.xpuctl import DEVICE, XPUCTL, main, wait_until

MIB = 1 << 20
MS = 1_000_000

SPIN = """
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 ns)
{
    .reg .pred early;
    .reg .u64 now, deadline;
    ld.param.u64 deadline, [ns];
    mov.u64 now, %globaltimer;
    add.u64 deadline, deadline, now;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 early, now, deadline;
    @early bra again;
    ret;
}
"""

# nvidia-smi's field, its unit in ours, and the slack: an absolute part and a relative one.
FIELDS = {
    "utilization": ("utilization.gpu", 0.01, 0.05, 0),
    "memory used": ("memory.used", MIB, 2 * MIB, 0),
    "memory size": ("memory.total", MIB, MIB, 0),
    "power": ("power.draw", 1, 3, 0.05),
    "gpu temperature": ("temperature.gpu", 1, 2, 0),
    "memory temperature": ("temperature.memory", 1, 2, 0),
    "gpu clock": ("clocks.current.graphics", 1e6, 0, 0.02),
    "memory clock": ("clocks.current.memory", 1e6, 0, 0.02),
    "correctable": ("ecc.errors.corrected.volatile.total", 1, 0, 0),
    "uncorrectable": ("ecc.errors.uncorrected.volatile.total", 1, 0, 0),
}

# The daemon samples once a second while it has a client, and NVML averages over another second.
SAMPLE_S = 1.2
SETTLING_S = 1.5
LOAD_S = 7


def say(text):
    print(text, flush=True)


def has_nvidia_gpu():
    """A broken driver counts as one, so that the tests fail."""
    return (DEVICE != "cpu" and shutil.which("nvidia-smi") is not None and
            b"No devices" not in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout)


def cpu_seconds(folder):
    fields = (folder / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@unittest.skipUnless(has_nvidia_gpu(), "it needs an NVIDIA GPU, and XPUD_TEST_DEVICE=gpu")
class Nvidia(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.daemon = CudaDaemon()
        cls.addClassCleanup(cls.daemon.stop)
        cls.addClassCleanup(lambda: say(f"the daemon's log:\n{cls.daemon.said()}"))
        cls.module = cls.daemon.folder / "spin.ptx"
        cls.module.write_text(SPIN)

    def setUp(self):
        self.misses = []
        self.uuid = self.xpuctl("devices")[0]["uuid"]
        say(f"\n{self.id()} on {self.uuid}")

    def check(self, ok, text):
        say(f"  {'ok ' if ok else 'OFF'} {text}")
        if not ok:
            self.misses.append(text)

    def command(self, *words):
        return [XPUCTL, "--socket", self.daemon.socket, "--json", *map(str, words)]

    def xpuctl(self, *words):
        return json.loads(subprocess.run(self.command(*words), stdout=subprocess.PIPE, check=True,
                                         timeout=60).stdout)

    def spin_words(self, ns):
        return ["run", self.module, "spin", "--device", 0, "--global", 1, ns]

    def ask_nvidia_smi(self):
        """Leaves out a field that it answers with N/A or the like."""
        query = ",".join(field for field, *_ in FIELDS.values())
        answer = subprocess.run(["nvidia-smi", f"--id=GPU-{self.uuid}", f"--query-gpu={query}",
                                 "--format=csv,noheader,nounits"], capture_output=True, text=True)
        say(f"  nvidia-smi: {(answer.stdout + answer.stderr).strip()}")
        cells = [cell.strip() for cell in answer.stdout.split(",")]
        return {name: float(cell) * FIELDS[name][1]
                for name, cell in zip(FIELDS, cells) if cell.replace(".", "").isdigit()}

    def compare(self, before, ours, after):
        """Ours was taken between the two of nvidia-smi."""
        self.check("memory size" in before, "nvidia-smi answers")
        for name, (_, _, absolute, relative) in FIELDS.items():
            theirs = [side[name] for side in (before, after) if name in side]
            if theirs and name in ours:
                slack = absolute + relative * max(theirs)
                ok = min(theirs) - slack <= ours[name] <= max(theirs) + slack
            else:
                ok = not theirs and name not in ours
            self.check(ok, f"{name}: xpud {ours.get(name)}, nvidia-smi {theirs}")

    def first_readings(self):
        wait_until(lambda: self.daemon.readings() or "no readings" in self.daemon.said(),
                   "the monitor")
        return self.daemon.readings()

    def next_readings(self, wait_s):
        """The energy counter tells one sample from the next. Returns when it was seen, too."""
        last = self.daemon.readings()
        deadline = time.monotonic() + wait_s
        while (now := self.daemon.readings()) == last and time.monotonic() < deadline:
            time.sleep(0.01)
        return now, time.monotonic()

    def test_1_readings_while_idle(self):
        client = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        client.connect(str(self.daemon.socket))
        self.first_readings()
        before = self.ask_nvidia_smi()
        ours, _ = self.next_readings(2 * SAMPLE_S)
        self.compare(before, ours, self.ask_nvidia_smi())
        monitor = self.daemon.monitor()
        self.check(monitor is not None, "the monitor runs")
        say(f"  the monitor has libcuda: {monitor and 'libcuda' in (monitor / 'maps').read_text()}")
        self.assertEqual(self.misses, [])

    def test_2_kernels_of_known_length(self):
        self.xpuctl(*self.spin_words(MS))
        for number, length_ns in ((2, 10 * MS), (3, 200 * MS)):
            before_ns = time.time_ns()
            self.xpuctl(*self.spin_words(length_ns))
            after_ns = time.time_ns()
            self.check_job(number, length_ns, before_ns, after_ns)
        self.assertEqual(self.misses, [])

    def kernel_jobs(self):
        return [job for job in self.xpuctl("jobs") if job["kind"] == "kernel"]

    def check_job(self, number, length_ns, before_ns, after_ns):
        deadline = time.monotonic() + 3
        while len(jobs := self.kernel_jobs()) < number:
            if time.monotonic() > deadline:
                self.check(False, f"kernel {number} is not among {jobs}")
                return
            time.sleep(0.05)
        duration_ns, started_ns, ended_ns = (jobs[0][key] or 0 for key in
                                             ("duration_ns", "started_ns", "ended_ns"))
        self.check(abs(duration_ns - length_ns) <= 0.02 * length_ns,
                   f"a kernel of {length_ns} ns is recorded as {duration_ns} ns "
                   f"({duration_ns / length_ns - 1:+.3%}), {jobs[0]['status']}")
        self.check(before_ns <= started_ns < ended_ns <= after_ns,
                   f"it started {started_ns - before_ns} ns into a window of "
                   f"{after_ns - before_ns} ns, and ended {after_ns - ended_ns} ns before its end")

    def test_3_readings_under_load(self):
        self.first_readings()
        load = self.enterContext(subprocess.Popen(
            self.command(*self.spin_words(LOAD_S * 1000 * MS)), stdout=subprocess.DEVNULL))
        monitor = self.daemon.monitor()
        used_s = cpu_seconds(monitor) if monitor else 0
        time.sleep(SETTLING_S)
        first, first_s = self.next_readings(SAMPLE_S)
        before = self.ask_nvidia_smi()
        second, second_s = self.next_readings(SAMPLE_S)
        self.compare(before, second, self.ask_nvidia_smi())
        self.check(load.poll() is None, "the kernel ran throughout")
        self.check(second.get("utilization", 0) >= 0.9, "the GPU reads as busy")

        # nvidia-smi has no energy, and older GPUs have none at all.
        if "energy" in first and "energy" in second and "power" in before:
            watts = (second["energy"] - first["energy"]) / (second_s - first_s)
            self.check(abs(watts - before["power"]) <= 0.25 * before["power"],
                       f"energy: xpud's grows by {watts:.1f} W, nvidia-smi {before['power']} W")
        else:
            say(f"  energy is not compared: xpud {second.get('energy')}")
        self.check(load.wait(60) == 0, "the kernel ended well")
        if monitor:
            say(f"  the monitor used {cpu_seconds(monitor) - used_s:.2f} s of CPU in {LOAD_S} s")
        self.assertEqual(self.misses, [])


if __name__ == "__main__":
    main()
