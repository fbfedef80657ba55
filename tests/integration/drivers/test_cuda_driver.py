"""Old cards, broken drivers, compute modes and the cost of stacks, on a simulated libcuda."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness.simulated_cuda import EXCLUSIVE, PROHIBITED, build_cuda
from harness.xpuctl import DEADLINE_S, FAILED, PREFIX, Case, main, needs_compiler, wait_until

PTX = ".version 6.0\n.target sm_70\n.address_size 64\n.visible .entry k() { ret; }\n"
RUN = ["run", "k.ptx", "k", "--global", "1", "--device", "0"]


@unittest.skipUnless(shutil.which("gcc"), "gcc is not installed")
class CudaCase(Case):
    def setUp(self):
        super().setUp()
        self.libraries = Path.cwd() / "libraries"
        self.libraries.mkdir()
        Path("k.ptx").write_text(PTX)

    def start_daemon(self, **options):
        self.use_daemon(drivers="cuda", LD_LIBRARY_PATH=str(self.libraries), **options)

    def assert_explained(self, *causes, broken):
        """The log and each form of the status have the driver's sentence, which is returned."""
        status = self.json("status")
        sentence, = status["missing_drivers"]
        for cause in causes:
            self.assertIn(cause, sentence)
        self.assertIn(sentence.removeprefix("cuda: "), self.daemon.said())
        self.assertIn(("Broken driver: " if broken else "") + sentence, self.xpuctl("status"))
        self.assertEqual(status["broken_drivers"], [sentence] if broken else [])
        return sentence


class Cards(CudaCase):
    def test_an_only_card_that_is_older_than_volta_is_left_out_with_the_reason(self):
        build_cuda(self.libraries, capabilities=[6])
        self.start_daemon()
        self.assertEqual(self.json("status")["devices"], [])
        self.assert_explained('A "card"', "capability is 6.1", "7.0 (Volta)", broken=False)

    @unittest.skipUnless(shutil.which("clinfo"), "clinfo is not installed")
    def test_opencl_has_the_cards_attributes(self):
        build_cuda(self.libraries, capabilities=[8])
        self.start_daemon()
        listing = self.xpuctl("exec", "--", "clinfo", "--raw")
        self.assertIn("cl_nv_device_attribute_query", listing)
        self.assertEqual(dict(re.findall(r"CL_DEVICE_(\w+)_NV +(\S+)", listing)), {
            "COMPUTE_CAPABILITY_MAJOR": "8", "COMPUTE_CAPABILITY_MINOR": "1",
            "REGISTERS_PER_BLOCK": "65536", "WARP_SIZE": "32", "GPU_OVERLAP": "CL_TRUE",
            "KERNEL_EXEC_TIMEOUT": "CL_TRUE", "INTEGRATED_MEMORY": "CL_FALSE",
            "ATTRIBUTE_ASYNC_ENGINE_COUNT": "3", "PCI_DOMAIN_ID": "1", "PCI_BUS_ID": "59",
            "PCI_SLOT_ID": "16"})

    def test_old_cards_beside_a_volta_are_left_out_with_their_reasons(self):
        build_cuda(self.libraries, capabilities=[5, 7, 6])
        self.start_daemon()
        self.assertEqual([device["uuid"][:2] for device in self.json("status")["devices"]], ["a1"])
        self.assert_explained("capability is 5.1", "capability is 6.1", broken=False)

    def test_a_prohibited_card_is_left_out_with_the_reason(self):
        build_cuda(self.libraries, mode=PROHIBITED)
        self.start_daemon()
        self.assertEqual(self.json("status")["devices"], [])
        self.assert_explained("compute mode is 'prohibited'", broken=False)

    def test_a_card_that_is_prohibited_later_refuses_with_the_reason(self):
        build_cuda(self.libraries)
        self.start_daemon()
        self.json("status")
        build_cuda(self.libraries, mode=PROHIBITED)
        self.assert_refused(RUN, "compute mode is 'prohibited'")


class Bundles(CudaCase):
    @needs_compiler
    def test_a_bundle_runs_where_no_tool_is_installed(self):
        Path("k.cl").write_text("kernel void k(float x) {}")
        self.xpuctl("build", "k.cl")
        build_cuda(self.libraries)
        self.start_daemon(XPUD_TOOL_PATH="")
        self.assert_refused(["run", "k.cl", *RUN[2:], "1.5"], "is not installed")
        self.xpuctl("run", "k.xpb", *RUN[2:], "1.5")


class BrokenDrivers(CudaCase):
    def doctors_result(self, sentence):
        report = json.loads(self.finish(self.start("--json", "doctor"), FAILED)[0])
        result, = [row["result"] for row in report["checks"] if row["message"] == sentence]
        return result

    def assert_broken(self, *causes):
        self.start_daemon()
        sentence = self.assert_explained(*causes, broken=True)
        self.assertEqual(self.doctors_result(sentence), "failed")

    def test_a_driver_with_no_device_is_not_broken(self):
        build_cuda(self.libraries, init="return 100")
        self.start_daemon()
        sentence = self.assert_explained("has no device", broken=False)
        self.assertEqual(self.doctors_result(sentence), "info")

    def test_a_library_and_a_kernel_module_of_different_releases(self):
        build_cuda(self.libraries, init="return 803")
        self.assert_broken("is broken", "different releases", "error 803")

    def test_a_driver_that_does_not_start(self):
        build_cuda(self.libraries, init="return 999")
        self.assert_broken("is broken", "does not start", "error 999")

    def test_a_driver_that_crashes(self):
        build_cuda(self.libraries, init="_exit(7)")
        self.assert_broken("the process that asked it", "7")

    def test_a_library_that_lacks_a_call(self):
        build_cuda(self.libraries, without=["cuGraphLaunch"])
        self.assert_broken("has no cuGraphLaunch")

    def test_a_damaged_library(self):
        (self.libraries / "libcuda.so.1").write_text("junk")
        self.assert_broken("is broken", "libcuda.so.1: file too short")

    def test_the_tests_of_a_gpu_fail_with_the_cause_and_are_not_skipped(self):
        build_cuda(self.libraries, init="return 803")
        environment = {**os.environ, "LD_LIBRARY_PATH": str(self.libraries)}
        ended = subprocess.run(PREFIX / "tests/unit/cuda/test_memory", env=environment, text=True,
                               capture_output=True, timeout=DEADLINE_S)
        self.assertNotEqual(ended.returncode, 0)
        self.assertIn("different releases", ended.stdout)


class ExclusiveProcess(CudaCase):
    def setUp(self):
        super().setUp()
        build_cuda(self.libraries, mode=EXCLUSIVE)

    def test_a_card_that_another_program_holds_is_refused_with_the_reason(self):
        with open(self.libraries / "libcuda.so.1") as holder:
            fcntl.flock(holder, fcntl.LOCK_EX)
            self.start_daemon()
            self.assert_refused(RUN, "another process is using the GPU", "'exclusive process'")


class Stacks(CudaCase):
    """The card holds 2,048 threads, so each KiB of private memory past the first takes 2 MiB."""

    def start_with(self, private_kib, config_text=""):
        build_cuda(self.libraries, private_bytes=private_kib << 10)
        config = Path("xpud.conf").resolve()
        config.write_text(config_text)
        self.start_daemon(config=config)

    def wait_for_usual_stacks(self, times):
        wait_until(lambda: self.daemon.said().count("stacks of 1024 bytes") >= times,
                   "the stacks to shrink")

    def test_stacks_over_the_quota_are_refused_by_name(self):
        self.start_with(65, "[limits]\nmemory = 64M\n")
        self.assert_refused(RUN, "kernel k has 65.0 KiB of private memory", "takes 128 MiB",
                            "memory = 64.0 MiB")
        self.wait_for_usual_stacks(1)

    @needs_compiler
    def test_a_kernel_that_is_made_lazily_is_charged_for_its_stacks(self):
        self.start_with(65, "[limits]\nmemory = 64M\n")
        Path("two.cl").write_text("kernel void first(void) {} kernel void second(void) {}")
        self.assert_refused(["run", "two.cl", "second", "--global", "1", "--device", "0"],
                            "kernel second has 65.0 KiB of private memory", "memory = 64.0 MiB")
        self.wait_for_usual_stacks(1)

    def test_stacks_cannot_take_the_room_for_newcomers(self):
        self.start_with(501)
        self.assert_refused(RUN, "takes 1000 MiB", "newcomers")
        self.wait_for_usual_stacks(1)

    def test_stacks_are_charged_until_the_module_is_unloaded(self):
        self.start_with(65, "[limits]\nmemory = 200M\n")
        Path("p.ptx").write_text(PTX.replace("k()", "k(.param .u64 .ptr p)"))
        with_buffer = ["run", "p.ptx", "k", "--global", "1", "--device", "0"]
        self.xpuctl(*RUN)
        self.wait_for_usual_stacks(1)
        self.assert_refused([*with_buffer, "out:u1:100000000=out.npy"], "cannot allocate",
                            "memory = 200 MiB")
        self.wait_for_usual_stacks(2)
        wait_until(lambda: self.json("status")["tenants"][0]["memory_bytes"] == 0,
                   "the charge to end")


if __name__ == "__main__":
    main()
