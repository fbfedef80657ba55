#!/usr/bin/python3
"""xpuctl limits, and the limits that xpuctl exec gives a command."""

import json
import os
import re
import sys
from pathlib import Path

from harness.held_run import HeldRun
from harness.xpuctl import (BASIC, DEVICE, FAILED, PREFIX, USAGE, XPUCTL, Case, main, run_words,
                            wait_until)

MIB = 1 << 20

# Each defines size(), which gives the device's, and take(), which allocates in a new context.
OPENCL = """
api = ctypes.CDLL("libOpenCL.so.1")
api.clCreateContext.restype = api.clCreateBuffer.restype = handle
platform, device = handle(), handle()
assert api.clGetPlatformIDs(1, ref(platform), None) == 0
assert api.clGetDeviceIDs(platform, u64(0xffffffff), 1, ref(device), None) == 0
def size():
    value = u64()
    assert api.clGetDeviceInfo(device, 0x101f, u64(8), ref(value), None) == 0
    return value.value
def take(size):
    context = handle(api.clCreateContext(None, 1, ref(device), None, None, None))
    return bool(api.clCreateBuffer(context, u64(1), u64(size), None, None))
"""
LEVEL_ZERO = """
api = ctypes.CDLL("libze_loader.so.1")
driver, device, one, empty = handle(), handle(), ctypes.c_uint32(1), bytes(64)
assert api.zeInit(0) == api.zeDriverGet(ref(one), ref(driver)) == 0
assert api.zeDeviceGet(driver, ref(one), ref(device)) == 0
def size():
    properties = (u64 * 64)()
    assert api.zeDeviceGetMemoryProperties(device, ref(one), properties) == 0
    return properties[4]
def take(size):
    context = handle()
    assert api.zeContextCreate(driver, empty, ref(context)) == 0
    return api.zeMemAllocDevice(context, empty, u64(size), u64(0), device, ref(handle())) == 0
"""

# The parent takes memory twice, and then its child does.
FAMILY = """
import ctypes, json, subprocess, sys
handle, u64, ref = ctypes.c_void_p, ctypes.c_uint64, ctypes.byref
{api}
def output_of(*command):
    return json.loads(subprocess.check_output(command))
seen = [size(), take(20 << 20), take(20 << 20)]
if len(sys.argv) == 2:
    print(json.dumps([seen, *output_of(sys.executable, *sys.argv, "child")]))
else:
    print(json.dumps([seen, output_of(sys.argv[1], "clients", "--json")]))
"""


class Limits(Case):
    def setUp(self):
        super().setUp()
        config = Path("xpud.conf").resolve()
        config.write_text("[limits]\nqueues = 30\nclients = unlimited\n"
                          f"[tenant mine]\nusers = {os.geteuid()}\nmemory = 64M\n"
                          f"job_timeout = 90s\ndevices = {DEVICE}, 99\n"
                          "[tenant other]\nusers = 54329\nown_worker = yes\n"
                          "weight = 3\nmax_share = 25%\nclass = urgent\n")
        self.use_daemon(config=config)

    def limits(self, tenant):
        return {row["key"]: (row["used"], row["limit"]) for row in self.json("limits")
                if row["tenant"] == tenant}

    def test_use_stands_beside_each_limit(self):
        client = HeldRun(self)
        held = wait_until(lambda: self.limits("mine")["memory"][0], "memory to be held")
        self.assertEqual(held % (2 * MIB), 0)
        expected = {"queues": (1, 30), "modules": (1, 4096), "workers": (1, 8),
                    "clients": (2, None), "job_timeout": (None, 90 * 10**9),
                    "own_worker": (None, False), "devices": (None, [DEVICE, "99"])}
        wait_until(lambda: expected.items() <= self.limits("mine").items(), expected)
        self.finish(client.resume())
        wait_until(lambda: self.limits("mine")["memory"] == (0, 64 * MIB), "memory to return")
        other = self.limits("other")
        self.assertEqual(other["queues"], (0, 30))
        self.assertEqual([other[key][1] for key in ("own_worker", "weight", "max_share", "class")],
                         [True, 3, 0.25, "urgent"])
        self.assertEqual(self.limits(None)["queues"], (None, 30))

    def test_it_has_every_key_that_the_section_takes(self):
        Path("xpud.conf").write_text("[limits]\nsomething_unheard_of = 1\n")
        keys = re.search("the keys here are (.*)", self.assert_refused(["reload"]))[1]
        self.assertEqual(list(self.limits("mine")), keys.split(", "))

    def test_the_table_has_units_and_can_show_one_tenant(self):
        table = self.xpuctl("limits", "--tenant", "mine")
        for row in (r"memory +\d+ +0 B +64.0 MiB", r"clients +- +\d+ +unlimited",
                    "own_worker +- +- +no", f"devices +- +- +{DEVICE}, 99"):
            self.assertRegex(table, f"\nmine +{row}\n")
        self.assertNotRegex(table, r"other|\[limits")
        self.assertRegex(self.xpuctl("limits"), r"\n\[limits\] +queues +- +- +30\n")
        self.assert_refused(["limits", "--tenant", "\x1b[m"], r"no tenant '\x1b[m'")


class Exec(Case):
    def check_family(self, api):
        Path("family.py").write_text(FAMILY.format(api=api))
        libraries = f"{os.environ.get('LD_LIBRARY_PATH', '')}:{PREFIX}/lib"
        parent, child, clients = json.loads(self.xpuctl(
            "exec", "--device", DEVICE, "--memory", "80M", "--own-worker", sys.executable,
            "family.py", XPUCTL, env=self.environment(LD_LIBRARY_PATH=libraries)))
        self.assertEqual(parent, [80 * MIB, True, True])
        self.assertEqual(child, [80 * MIB, True, False])
        pairs = {(row["pid"], worker) for row in clients for worker in row["worker_pids"]}
        self.assertEqual([len(pairs), *(len(set(side)) for side in zip(*pairs))], [2, 2, 2])

    def test_opencl_processes_share_the_memory_and_each_has_a_worker(self):
        self.check_family(OPENCL)

    def test_level_zero_processes_share_the_memory_and_each_has_a_worker(self):
        self.check_family(LEVEL_ZERO)

    def test_the_timeout_stops_a_job(self):
        self.use_daemon()
        endless = run_words(BASIC, "churn", "--global", 1, "out:u4:1=state.npy", 2**62)
        self.assert_refused(["exec", "--timeout", "25ms", XPUCTL, *endless], "limit of 25.0 ms",
                            status=FAILED)

    def test_an_inner_command_only_tightens(self):
        def seen(outer, inner):
            return self.xpuctl("exec", *outer, XPUCTL, "exec", *inner, "printenv", "XPUD_PRIORITY",
                               "XPUD_JOB_TIMEOUT", "XPUD_OWN_WORKER", "XPUD_MEMORY").split()

        tight = ["--priority", "low", "--timeout", "2s", "--memory", "8M", "--own-worker"]
        loose = ["--priority", "high", "--timeout", "1h", "--memory", "1G"]
        for order in (tight, loose), (loose, tight):
            *settings, memory = seen(*order)
            self.assertEqual(settings, ["low", "2000ms", "1"])
            self.assertCountEqual(re.findall(r"(\d+)@", memory), [str(8 * MIB), str(1024 * MIB)])

    def test_nothing_runs_with_a_bad_value(self):
        for option, value in ("--memory", "4096"), ("--memory", "1G@1"), ("--timeout", "0"), (
                "--priority", "urgent"):
            self.assert_refused(["exec", option, value, "touch", "ran"], f"{option}: '{value}'",
                                status=USAGE)


if __name__ == "__main__":
    main()
