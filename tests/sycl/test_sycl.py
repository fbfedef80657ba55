#!/usr/bin/python3
"""Unmodified SYCL programs, run by `xpuctl exec` with DPC++'s Level Zero and OpenCL adapters."""

import functools
import json
import re
import subprocess
import sys
import unittest
from pathlib import Path

import runtimes
from harness.intel import needs_intels_driver, use_an_arc_with_no_hardware
from harness.xpuctl import (DEADLINE_S, DEVICE, DONE, FAILED, XPUCTL, Case, Daemon, code_blocks,
                            main, read_page, shared_daemon, wait_until)

CASES = runtimes.HERE / "cases"
PROCESS = runtimes.HERE / "process"
SUM = runtimes.HERE / "sum"
SYCL_LS = runtimes.DPCPP / "bin/sycl-ls"
EXEC = ["exec", "--device", DEVICE, "--"]
SYSTEM_LOADER = Path("/usr/lib/x86_64-linux-gnu/libze_loader.so.1").resolve()

on_the_cpu = unittest.skipUnless(DEVICE == "cpu", "it needs the CPU device")
needs_intels_runtime = unittest.skipUnless(runtimes.INTEL_CPU_RUNTIME.exists(),
                                           "a packed build lacks Intel's CPU runtime")


@functools.cache
def discrete_daemon():
    daemon = Daemon(warm=True, XPUD_CPU_DISCRETE="1")
    unittest.addModuleCleanup(daemon.stop)
    return daemon


# ---- The program `cases`: one test for each of its cases, in each setting ----


class Cases:
    """Mixed into a class whose `command()` gives the program's command line and environment."""

    messages = []

    @classmethod
    def run_cases(cls, *names):
        command, environment = cls.command()
        return subprocess.run([*command, *names], env=environment, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace",
                              timeout=DEADLINE_S)

    @classmethod
    def setUpClass(cls):
        cls.whole_run = cls.run_cases()

    def check_case(self, name):
        """A case that the whole run did not reach gets a process of its own."""
        verdict = re.compile(rf"^(passed {name}|failed {name}:.*)$", re.M)
        output = self.whole_run.stdout
        if not verdict.search(output):
            output = self.run_cases(name).stdout
        self.assertEqual(verdict.findall(output) or output, [f"passed {name}"])

    def test_the_program_ends_well_and_prints_nothing_else(self):
        lines = self.whole_run.stdout.splitlines()
        self.assertEqual([line for line in lines if not line.startswith("passed ")], self.messages)
        self.assertEqual(self.whole_run.returncode, DONE)


for case_name in subprocess.check_output([CASES, "--list"], text=True).split():
    setattr(Cases, f"test_{case_name}", functools.partialmethod(Cases.check_case, case_name))


@on_the_cpu
@needs_intels_runtime
class CasesOnIntelsRuntime(Cases, unittest.TestCase):
    """This checks the cases themselves, and xpud takes no part."""

    @classmethod
    def command(cls):
        return [CASES], runtimes.for_intels_cpu_runtime()


class CasesWithFirstAdapter(Cases, unittest.TestCase):
    second_adapter = False
    daemon = staticmethod(shared_daemon)

    @classmethod
    def command(cls):
        return [XPUCTL, *EXEC, CASES], runtimes.for_xpud(cls.daemon(), cls.second_adapter)

    def test_it_is_the_adapter_that_runs(self):
        listing = subprocess.check_output([XPUCTL, *EXEC, SYCL_LS], env=self.command()[1],
                                          stderr=subprocess.DEVNULL, text=True, timeout=DEADLINE_S)
        self.assertIn("over Level-Zero V2," if self.second_adapter else "over Level-Zero,", listing)


class CasesWithSecondAdapter(CasesWithFirstAdapter):
    second_adapter = True
    # One case asks for too much memory. The first adapter refuses that without asking the driver.
    messages = ["xpud: cannot allocate 1125899906842624 bytes (1.00 PiB) of device memory: "
                "no device has 1.00 PiB"]


@on_the_cpu
class CasesOnDiscreteWithFirstAdapter(CasesWithFirstAdapter):
    daemon = staticmethod(discrete_daemon)


@on_the_cpu
class CasesOnDiscreteWithSecondAdapter(CasesWithSecondAdapter):
    daemon = staticmethod(discrete_daemon)


class CasesWithOpenclAdapter(Cases, unittest.TestCase):
    @classmethod
    def command(cls):
        choice = ["ONEAPI_DEVICE_SELECTOR=opencl:*", "SYCL_DEVICE_ALLOWLIST=BackendName:opencl"]
        return [XPUCTL, *EXEC, "env", *choice, CASES], runtimes.for_xpud(shared_daemon())


# ---- Whole programs ----


class Programs(Case):
    def run_program(self, *words, **variables):
        environment = {**runtimes.for_xpud(self.daemon), **variables}
        return self.finish(self.start(*words, env=environment))

    def test_sycl_ls_lists_the_device_and_no_other(self):
        lines = self.run_program(*EXEC, SYCL_LS)[0].splitlines()
        self.assertEqual(len(lines), 1, lines)
        self.assertRegex(lines[0], r"^\[level_zero:gpu\]")
        self.assertTrue(any(device["name"] in lines[0] for device in self.json("devices")))

    @on_the_cpu
    @needs_intels_driver
    def test_intels_driver_compiles_the_modules(self):
        use_an_arc_with_no_hardware(self)
        self.assertIn("Intel(R) Graphics", self.run_program("exec", "--", SYCL_LS)[0])
        output, _ = self.run_program("exec", "--", CASES, "every_kernel_builds")
        self.assertEqual(output, "passed every_kernel_builds\n")
        refused = self.start("exec", "--", PROCESS, "widths", env=runtimes.for_xpud(self.daemon))
        self.assertIn("which xpud does not support on Intel GPUs", self.finish(refused, FAILED)[0])

    def test_bit_fields_and_integers_of_odd_widths(self):
        self.assertEqual(self.run_program(*EXEC, PROCESS, "widths")[0], "right\n")

    def test_execs_limits_hold_for_it(self):
        def run(memory, status):
            limits = ["--memory", memory, "--own-worker", "--priority", "low", "--timeout", "5min"]
            return self.finish(self.start("exec", *limits, *EXEC[1:], PROCESS, "keep",
                                          env=runtimes.for_xpud(self.daemon),
                                          stdin=subprocess.DEVNULL), status)[0]

        self.assertEqual(run("64M", DONE), "ready\nkept\n")
        self.assertRegex(run("12M", FAILED), "^error: ")  # its two arrays take 16 MiB

    def test_the_readmes_program_runs_on_xpud_under_a_readable_name(self):
        self.assertEqual(code_blocks(read_page("README.md"), "cpp"),
                         [(runtimes.HERE / "sum.cpp").read_text()])
        elsewhere = {"OCL_ICD_VENDORS": str(runtimes.INTEL_CPU_RUNTIME),
                     "ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
        output, profile = self.run_program("exec", "--profile", "--json", *EXEC[1:], SUM,
                                           **elsewhere)
        self.assertEqual(output, f"The squares below 1000 add up to {999 * 1000 * 1999 // 6}\n")
        kernel, = [row["kernel"] for row in json.loads(profile) if row["kernel"]]
        self.assertRegex(kernel, r"^sycl::[\w:]+<main::sum_of_squares> @[0-9a-f]{6}$")
        self.assertEqual(len(self.json("profile", "--kernel", "*main::sum_of_squares*")), 1)

    @on_the_cpu
    def test_shared_memory_moves_only_on_a_discrete_device(self):
        for daemon, moves in (shared_daemon(), False), (discrete_daemon(), True):
            self.daemon = daemon
            profile = self.run_program("exec", "--profile", "--json", *EXEC[1:], CASES,
                                       "shared_memory_behind_a_stored_pointer")[1]
            copied = sum(row["bytes"] for row in json.loads(profile) if row["kind"] == "copy")
            self.assertEqual(copied >= 12 * 2**20, moves, profile)  # the size of its array

    @unittest.skipUnless(SYSTEM_LOADER.name.startswith("libze_loader.so.1.8."),
                         "this machine's loader is not Debian 12's")
    def test_a_loader_that_is_too_old_is_explained(self):
        environment = {**runtimes.for_xpud(self.daemon), "LD_LIBRARY_PATH": ""}
        # The status is not checked, because DPC++ may crash with this loader.
        output, errors = self.start(*EXEC, SYCL_LS, env=environment).communicate(timeout=DEADLINE_S)
        self.assertNotIn("[level_zero:gpu]", output)
        self.assertEqual(errors.count("too old for SYCL"), 1, errors)
        self.assertIn("too old for SYCL", self.xpuctl("doctor"))

    @on_the_cpu
    @needs_intels_runtime
    def test_the_benchmark_has_a_figure_beside_each_baseline(self):
        process = self.start(runtimes.HERE / "bench.py", "--quick", "--rounds", 1,
                             program=sys.executable)
        rows = [line.split() for line in self.finish(process)[0].splitlines()[2:]]
        self.assertEqual([row[0] for row in rows], ["triad", "reduction", "product", "first"])
        for _, _, ours, theirs, ratio in rows:
            self.assertAlmostEqual(float(ours) / float(theirs) / float(ratio), 1, delta=0.02)


# ---- A process that ends badly, beside one that must keep its memory ----

KEPT = "^kept\n$"
LOST = "^error: .*DEVICE_LOST"


class NeighboursWithFirstAdapter(Case):
    after_a_fault = KEPT
    second_adapter = False
    daemon_variables = {}

    def setUp(self):
        super().setUp()
        self.use_daemon(warm=True, **self.daemon_variables)

    def start_role(self, role):
        process = self.start(*EXEC, PROCESS, role, stdin=subprocess.PIPE,
                             env=runtimes.for_xpud(self.daemon, self.second_adapter))
        self.assertEqual(process.stdout.readline(), "ready\n")
        self.assertGreater(self.charged_bytes(), 0)
        return process

    def charged_bytes(self):
        return sum(tenant["memory_bytes"] for tenant in self.json("status")["tenants"])

    def assert_neighbour_ends_and_all_is_returned(self, neighbour, last_words):
        self.assertRegex(neighbour.communicate("\n", DEADLINE_S)[0], last_words)
        self.assertEqual(neighbour.returncode, DONE if last_words == KEPT else FAILED)
        wait_until(lambda: self.charged_bytes() == 0, "the ledger to be at zero")

    def test_a_process_is_killed_with_kernels_in_flight(self):
        neighbour = self.start_role("keep")
        victim = self.start_role("backlog")
        self.assertRegex(self.xpuctl("top", "--frames", 1, "--interval", "10ms"),
                         r"process +.*add_index\(\)::\{lambda#1\}")
        print(file=victim.stdin, flush=True)
        self.assertEqual(victim.stdout.readline(), "running\n")
        victim.kill()  # its program ends with xpuctl, by SIGKILL
        self.assertEqual(victim.stdout.read(), "")
        self.assert_neighbour_ends_and_all_is_returned(neighbour, KEPT)

    def test_a_kernel_faults(self):
        neighbour = self.start_role("keep")
        culprit = self.start_role("fault")
        output, errors = culprit.communicate("\n", DEADLINE_S)
        self.assertRegex(output, LOST)
        self.assertEqual(len(re.findall(r"^xpud: .*fault", errors, re.MULTILINE)), 1, errors)
        self.assertEqual(culprit.returncode, FAILED)
        lost = wait_until(lambda: self.json("jobs", "--status", "device_fault", "--kind", "kernel"),
                          "the kernel's row")
        self.assertRegex(lost[0]["kernel"], r"^run\(\)::\{lambda#1\}")
        self.assert_neighbour_ends_and_all_is_returned(neighbour, self.after_a_fault)


class NeighboursWithSecondAdapter(NeighboursWithFirstAdapter):
    second_adapter = True


@on_the_cpu
class NeighboursOnDiscrete(NeighboursWithFirstAdapter):
    """Like a discrete Intel GPU, it loses device memory with its worker, and must say so."""

    after_a_fault = LOST
    daemon_variables = {"XPUD_CPU_DISCRETE": "1"}


if __name__ == "__main__":
    main()
