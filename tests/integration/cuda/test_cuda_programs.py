#!/usr/bin/env python3
"""CUDA programs under `xpuctl exec`, with a stand-in for NVIDIA's driver."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness.sensors import CudaDaemon
from harness.simulated_cuda import build_cuda, build_process_list, stage_processes
from harness.xpuctl import PREFIX, USAGE, XPUCTL, Case, main, wait_until

HERE = Path(__file__).parent.absolute()
STAND_IN = HERE / "stand-in/libcuda.so.1"
MIB = 1 << 20
CONTEXT_MIB = 32  # the daemon's estimate, for a card of 1 GiB
QUOTA = "[limits]\nmemory = 256M\n"
OUT_OF_MEMORY, NOT_INITIALIZED, NOT_PERMITTED = 2, 3, 800
OTHER_USER = 54321


def setUpModule():
    global LIBRARIES
    if not shutil.which("gcc"):
        raise unittest.SkipTest("gcc is not installed")
    LIBRARIES = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    build_cuda(LIBRARIES, capabilities=[9, 9])
    build_process_list(LIBRARIES / "list")


class Program:
    """tests/harness/cuda_program.py. Calling it has it evaluate an expression."""

    def __init__(self, process):
        self.process = process
        self.pid = self("os.getpid()")

    def send(self, expression):
        print(expression, file=self.process.stdin, flush=True)

    def answer(self):
        return json.loads(self.process.stdout.readline() or self.process.stderr.read())

    def __call__(self, expression):
        self.send(expression)
        return self.answer()


class ProgramCase(Case):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        os.chdir(self.folder)
        self.addCleanup(os.chdir, "/")
        (self.folder / "cupti").mkdir()
        (self.folder / "cupti/libcupti.so.13").symlink_to(STAND_IN)
        stage_processes(LIBRARIES / "list")

    def start_daemon(self, config=""):
        Path("xpud.conf").write_text(config)
        self.daemon = CudaDaemon(LD_LIBRARY_PATH=str(LIBRARIES), config=self.folder / "xpud.conf")
        self.addCleanup(lambda daemon: daemon.process.poll() is None and daemon.stop(), self.daemon)
        # A link gives the next daemon the same address.
        Path("socket").unlink(missing_ok=True)
        Path("socket").symlink_to(self.daemon.socket)

    def environment(self, **variables):
        return {**os.environ, "XPUD_SOCKET": str(self.folder / "socket"),
                "XDG_CACHE_HOME": str(self.folder), "LD_LIBRARY_PATH": str(STAND_IN.parent),
                **variables}

    def program(self, *options, name="libcuda.so.1", popen={}, **variables):
        process = self.start("exec", *options, "--", sys.executable, "-S",
                             PREFIX / "tests/harness/cuda_program.py", name, stdin=subprocess.PIPE,
                             env=self.environment(**variables), process_group=0, **popen)
        self.addCleanup(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return Program(process)

    def started(self, *options, **variables):
        program = self.program(*options, **variables)
        self.assertEqual(program("start()"), 0)
        return program

    def charged_mib(self, device=0):
        return sum(row["memory_bytes"] for row in self.json("status")["tenants"]
                   if row["device"] == device) // MIB

    def await_charge(self, mib):
        wait_until(lambda: self.charged_mib() == mib, f"a charge of {mib} MiB")

    def client(self, program):
        return next(row for row in self.json("clients") if row["pid"] == program.pid)

    def profile(self):
        return {row["kernel"] or row["kind"]: row for row in self.json("profile")}


class Forwarding(ProgramCase):
    def test_every_way_to_an_entry_point_has_ours_or_the_drivers(self):
        self.start_daemon(QUOTA)
        self.assertEqual(self.xpuctl("exec", "--", "sh", "-c", XPUCTL.as_posix() + " exec -- $0",
                                     HERE / "linked"), f"9 {224 * MIB}\n")
        program = self.started(name="libcuda.so")
        self.assertEqual(program("[alloc(300), make(look_up('cuMemAlloc'), 300 * MiB)]"),
                         [OUT_OF_MEMORY] * 2)
        self.assertEqual(program("[cuda.cuMemAlloc_v9(), look_up('cuMemAlloc', 99000)()]"), [9, 9])
        self.assertEqual(program("[hasattr(cuda, 'cuNothing'), look_up('cuNothing')]"),
                         [False, None])
        for name, flags, symbol, is_drivers in (
                ("cuGetExportTable", 0, "cuGetExportTable", True),
                ("cuGetProcAddress", 0, "cuGetProcAddress_v2", False),
                ("cuLaunchKernel", 0, "cuLaunchKernel", False),
                ("cuLaunchKernel", 2, "cuLaunchKernel_ptsz", False)):
            found, exported, drivers = program(
                f"[bytes(entry).hex() for entry in (look_up('{name}', flags={flags}), "
                f"cuda.{symbol}, CDLL('{STAND_IN}').{symbol})]")
            self.assertEqual((found == exported, found == drivers), (True, is_drivers), name)

    def test_it_is_inert_until_a_device_is_used(self):
        self.start_daemon()
        self.assertNotRegex(self.xpuctl("exec", "--", "cat", "/proc/self/maps"), r"cuda\.so")
        program = self.program()
        self.assertEqual(program("[cuda.cuInit(0), len(os.listdir('/proc/self/task'))]"), [0, 1])
        self.assertEqual(self.json("clients"), [])

    def test_a_program_finds_no_driver_where_there_is_none(self):
        self.start_daemon()
        plain = self.environment(LD_LIBRARY_PATH="/nowhere")
        if not subprocess.run([HERE / "linked"], env=plain, capture_output=True).stderr:
            self.skipTest("this machine has a driver")
        self.assertIn("\nLD_LIBRARY_PATH=/nowhere\n",
                      "\n" + self.xpuctl("exec", "--", "env", env=plain))
        self.assertFalse(Path("xpud").exists())

    def test_devices_are_matched_by_uuid(self):
        self.start_daemon()
        for program in (self.started(CUDA_VISIBLE_DEVICES="1"), self.started("--device", 1)):
            self.assertEqual(program("alloc(10)"), 0)
            self.assertEqual(self.client(program)["devices"], [1])
        self.assertEqual([self.charged_mib(0), self.charged_mib(1)], [0, 2 * (CONTEXT_MIB + 10)])

    def test_a_device_that_is_denied_is_hidden_and_refused(self):
        self.start_daemon("[limits]\ndevices = 1\n")
        self.assertEqual(self.client(self.started())["devices"], [1])
        self.assertEqual(self.program(CUDA_VISIBLE_DEVICES="0")("start()"), NOT_PERMITTED)


class Memory(ProgramCase):
    def test_every_way_of_allocating_is_charged_and_refunded(self):
        self.start_daemon(QUOTA)
        program = self.started()
        program("[stream := new_stream(), make('cuMemPoolCreate', byref(Placement(1, 0, 1, 0)))]")
        program("[pool := made.pop()]")
        for allocate, release in (
                ("alloc({})", "free()"),
                ("make('cuMemAllocManaged', {} * MiB, 1)", "free()"),
                ("make('cuMemAllocPitch_v2', byref(c_size_t()), 256, {} * 2048, 4)", "free()"),
                ("make('cuArray3DCreate_v2', byref(Shape(256, 256, {}, 0x20, 4, 0)))",
                 "call('cuArrayDestroy', made.pop())"),
                ("make('cuMipmappedArrayCreate', byref(Shape(1024, 1024, {}, 1, 1, 1)), 1)",
                 "call('cuMipmappedArrayDestroy', made.pop())"),
                ("make('cuMemCreate', {} * MiB, byref(Placement(1, 0, 1, 0)), 0)",
                 "call('cuMemRelease', made.pop())"),
                ("make('cuMemAllocAsync_ptsz', {} * MiB, 0)",
                 "call('cuMemFreeAsync', made.pop(), 2) or cuda.cuCtxSynchronize()"),
                ("capture(stream, lambda: [make('cuMemAllocAsync', {} * MiB, stream) "
                 "for _ in range(3)])", "call('cuGraphExecDestroy', made.pop())"),
                ("make('cuMemAllocFromPoolAsync', {} * MiB, pool, stream)",
                 "call('cuMemFreeAsync', made.pop(), stream) or call('cuMemPoolDestroy', pool)")):
            with self.subTest(allocate):
                self.assertEqual(program(f"[{allocate.format(256)}, sizes()]"),
                                 [OUT_OF_MEMORY, [224, 224]])
                self.assertEqual(program(f"[{allocate.format(128)}, sizes()]"), [0, [96, 224]])
                self.assertEqual(program(f"[{release}, sizes()]"), [0, [224, 224]])
        self.assertEqual(program("[alloc(0), make('cuMemAlloc_v2', -1), sizes()]"),
                         [1, OUT_OF_MEMORY, [224, 224]])

    def test_mapped_memory_is_charged_until_its_handles_and_mappings_have_gone(self):
        self.start_daemon(QUOTA)
        program = self.started()
        for step, free_mib in (
                ("make('cuMemCreate', 900 * MiB, byref(Placement(1, 0, 2, 0)), 0)", 224),  # host's
                ("make('cuMemCreate', 64 * MiB, byref(Placement(1, 0, 1, 0)), 0)", 160),
                ("call('cuMemMap', 64 * MiB, 64 * MiB, 0, made[-1], 0)", 160),
                ("call('cuMemMap', 128 * MiB, 64 * MiB, 0, made[-1], 0)", 160),
                ("call('cuMemRelease', made.pop())", 160),
                ("make('cuMemRetainAllocationHandle', 130 * MiB)", 160),
                ("call('cuMemUnmap', 64 * MiB, 128 * MiB)", 160),
                ("call('cuMemRelease', made.pop())", 224)):
            self.assertEqual(program(f"[{step}, sizes()[0]]"), [0, free_mib], step)

    def test_a_pool_gives_way_and_a_context_takes_its_memory_along(self):
        self.start_daemon(QUOTA)
        program = self.started()
        program("[make('cuMemAllocAsync', 192 * MiB, 0), call('cuMemFreeAsync', made.pop(), 0)]")
        self.assertEqual(program("[sizes()[0], alloc(100), sizes()[0]]"), [32, 0, 124])
        self.assertEqual(program("[make('cuCtxCreate_v2', 0, 0), alloc(80), launch(), sizes()[0]]"),
                         [0, 0, 0, 12])
        self.assertEqual(program("make('cuCtxCreate_v2', 0, 0)"), OUT_OF_MEMORY)
        self.assertEqual(program("[call('cuCtxDestroy_v2', made[-2]), start(), sizes()[0]]"),
                         [0, 0, 124])
        for left_mib in (CONTEXT_MIB + 100, 0):
            program("call('cuDevicePrimaryCtxRelease_v2', 0)")
            self.await_charge(left_mib)

    def test_one_quota_holds_for_cuda_programs_and_the_librarys(self):
        self.start_daemon(QUOTA)
        Path("k.ptx").write_text(".version 6.0\n.target sm_70\n.address_size 64\n"
                                 ".visible .entry k(.param .u64 p) { ret; }\n")
        run = ["run", "k.ptx", "k", "--global", 1, "--device", 0, f"out:u1:{20 * MIB}=out.npy"]
        first, second = self.started(), self.started("--memory", "100M")
        self.assertEqual(second("[sizes(), alloc(70)]"), [[68, 68], OUT_OF_MEMORY])
        self.xpuctl(*run)  # whose memory the daemon then keeps for reuse
        self.assertEqual(first("alloc(180)"), 0)
        self.assertEqual(second("[sizes(), alloc(20)]"), [[12, 68], OUT_OF_MEMORY])
        self.assertIn("memory = 256 MiB", self.finish(self.start(*run), 1)[1])

        self.assertEqual(first("in_child(lambda: [alloc(1), launch()])"), [NOT_INITIALIZED] * 2)
        os.kill(first.pid, signal.SIGKILL)
        self.await_charge(CONTEXT_MIB)
        self.assertEqual(second("alloc(20)"), 0)

    def test_the_drivers_figure_adds_what_no_call_shows(self):
        self.start_daemon(QUOTA)
        program = self.started()
        self.assertEqual(program("alloc(100)"), 0)
        stage_processes(LIBRARIES / "list", (program.pid, 300 * MIB, 0))  # on both devices
        if os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
            self.skipTest("the tests run in a PID namespace")
        self.await_charge(300)
        self.assertIn("holds 300 MiB", self.daemon.said())
        self.assertEqual([row["device"] for row in self.json("status")["other_processes"]], [1])
        self.assertEqual(program("[alloc(2), free(), sizes()]"), [OUT_OF_MEMORY, 0, [56, 224]])


class Absence(ProgramCase):
    def test_the_program_runs_on_and_the_next_daemon_accounts_for_it(self):
        self.start_daemon(QUOTA)
        program = self.started()
        self.assertEqual(program("alloc(100)"), 0)
        self.daemon.kill()
        self.assertEqual(program("[alloc(200), alloc(100), launch(count=5), sizes()]"),
                         [OUT_OF_MEMORY, 0, 0, [24, 224]])
        self.start_daemon()
        self.await_charge(CONTEXT_MIB + 200)
        self.assertEqual(wait_until(self.profile, "the launches")["k"]["count"], 5)
        self.assertEqual(program("alloc(200)"), 0)

    def test_a_program_that_is_kicked_can_only_free(self):
        self.start_daemon()
        program = self.started()
        program("alloc(10)")
        self.xpuctl("kick", self.client(program)["id"])
        self.assertEqual(program("[launch(), alloc(10), free()]"), [NOT_PERMITTED] * 2 + [0])


class History(ProgramCase):
    def test_launches_and_busy_time_are_counted_even_if_the_program_is_killed(self):
        self.start_daemon()
        program = self.started()
        program("[launch('_Z5scaleIfEvPT_', count=3), launch('a\\udcff\\n'), s := new_stream()]")
        program("[launch(entry=look_up('cuLaunchKernel', flags=2)), capture(s, lambda: launch('c', "
                "stream=s)), call('cuGraphLaunch', made[-1], s), call('cuStreamDestroy_v2', s)]")
        program("[call('cuModuleUnload', 0), call('cuModuleGetFunction', byref(c_uint64("
                "kernel('k'))), 0, b'reborn'), launch(us=600_000_000)]")
        wait_until(lambda: self.client(program)["usage"]["busy_ns"] > 0, "busy time")
        self.assertEqual(self.client(program)["usage"]["jobs"], 7)
        self.assertRegex(self.daemon.scrape(), r'xpud_jobs_total\{.*kind="kernel".*\} 6\n')
        self.assertEqual(program("launch('last')"), 0)
        os.kill(program.pid, signal.SIGKILL)
        self.await_charge(0)
        rows = self.profile()
        self.assertGreater(rows.pop("busy")["total_ns"], 0)
        self.assertEqual({name: row["count"] for name, row in rows.items()},
                         {"void scale<float>(float*)": 3, "a?\n": 1, "k": 1,
                          "reborn": 1, "last": 1, "replay": 1})

    def test_kernels_are_timed_with_profile_or_on_request(self):
        self.start_daemon()
        libraries = f"{STAND_IN.parent}:{self.folder}/cupti"
        program = self.started("--profile", "--json", LD_LIBRARY_PATH=libraries)
        program("[launch(us=5, count=1500), s := new_stream(), capture(s, lambda: launch(us=7, "
                "stream=s)), call('cuGraphLaunch', made[-1], s)]")
        rows = json.loads(self.finish(program.process)[1])
        self.assertEqual({row["kernel"] or row["kind"]: (row["count"], row["total_ns"])
                          for row in rows},
                         {"k": (1500, 7_500_000), "node": (1, 7000), "replay": (1, None)})
        job, = self.json("jobs", "--kernel", "node")
        self.assertEqual((job["global_x"], job["local_x"], job["duration_ns"]), (7 * 32, 32, 7000))

        program = self.started(LD_LIBRARY_PATH=libraries)
        self.xpuctl("measure", self.client(program)["id"], "10min")
        wait_until(lambda: program("launch('asked')") or self.json("jobs", "--kernel", "asked"),
                   "a timed kernel")
        self.assert_refused(["measure", 999, "1s"], "no client 999")
        self.assert_refused(["measure", 1, "soon"], "not a time", status=USAGE)

    def test_without_cupti_the_profile_has_counts_and_says_why(self):
        self.start_daemon()
        Path("libcupti.so.13").symlink_to(LIBRARIES / "libnvidia-ml.so.1")  # hides any real one
        program = self.started("--profile", LD_LIBRARY_PATH=f"{STAND_IN.parent}:{self.folder}")
        program("launch('counted', count=17)")
        errors = self.finish(program.process)[1]
        self.assertRegex(errors, r" 17 .*counted|counted.* 17 ")
        self.assertIn("libcupti is not installed", errors)


class Turns(ProgramCase):
    """A cap makes a tenant take turns as a rival would, and needs no second user."""

    def test_launches_wait_for_the_turn_and_stay_close_to_the_device(self):
        self.start_daemon("[limits]\nmax_share = 50%\n")
        program = self.started()
        program("[launch(us=1000, count=30), cuda.cuCtxSynchronize()]")
        program("[cuda.stand_in_most_queued_ns(), start_s := time.monotonic()]")
        _, seconds, queued_ns = program("[launch(us=1000, count=200), time.monotonic() - start_s, "
                                        "cuda.stand_in_most_queued_ns()]")
        # Load can only make the first longer, and the second shorter.
        self.assertGreater(seconds, 0.16)
        self.assertLessEqual(queued_ns, 2 * 16 * 1_000_000)

    def test_captures_are_not_disturbed(self):
        self.start_daemon("[limits]\nmax_share = 90%\n")
        program = self.started()
        program("[s := new_stream(), in_background(lambda t=new_stream(): launch('b', 100, t))]")
        self.assertEqual(program(
            "{launch(us=200) or launch(us=200, stream=s) or capture(s, lambda: [launch(stream=s), "
            "pause(0.0005)]) or call('cuGraphLaunch', made.pop(), s) for _ in range(150)} == {0}"),
            True)

    @unittest.skipUnless(os.geteuid() == 0, "only root can act as another user")
    def test_a_holder_that_is_stopped_or_killed_gives_way(self):
        other = {"user": OTHER_USER, "group": OTHER_USER, "extra_groups": []}
        if subprocess.run(["test", "-x", XPUCTL, "-a", "-x", sys.executable], **other).returncode:
            self.skipTest("other users cannot reach this build")
        self.start_daemon(f"[tenant big]\nusers = {OTHER_USER}\nweight = 100\n")
        if not self.json("status")["sandboxed"]:
            self.skipTest("with no sandbox, other users are not served")
        self.daemon.folder.chmod(0o755)
        self.folder.chmod(0o755)
        Path("cache").mkdir()
        os.chown("cache", OTHER_USER, OTHER_USER)
        holder = self.started(popen=other, XDG_CACHE_HOME=str(self.folder / "cache"))
        holder("in_background(lambda: launch(us=1000))")
        waiter = self.started()
        for number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL):
            os.kill(holder.pid, number)
            self.assertEqual(waiter("launch(us=100, count=20)"), 0)


class Suspension(ProgramCase):
    def test_the_program_waits_and_is_not_charged_until_it_is_resumed(self):
        self.start_daemon(QUOTA)
        program = self.started()
        program("[alloc(100), done := in_background(launch)]")
        self.xpuctl("suspend")
        self.assertEqual(self.charged_mib(), 0)
        self.assertEqual(program("[call('cuCheckpointProcessGetState', 0, byref(state := c_int())),"
                                 " state.value]"), [0, 2])
        newcomer = self.program()
        newcomer.send("start()")
        count = program("len(done)")

        Path("xpud.conf").write_text("[limits]\nmemory = 100M\n")
        self.xpuctl("reload")
        self.assert_refused(["resume"], f"(pid {program.pid})", "memory = 100 MiB")
        Path("xpud.conf").write_text(QUOTA)
        self.xpuctl("reload")
        self.xpuctl("resume")
        self.assertEqual(newcomer.answer(), 0)
        self.assertEqual(self.charged_mib(), 2 * CONTEXT_MIB + 100)
        wait_until(lambda: program("len(done)") > count + 1, "more launches")

        self.xpuctl("suspend")
        self.daemon.kill()
        self.assertEqual(program("launch()"), 0)

    def test_a_refusal_names_its_cause_and_leaves_everything_running(self):
        self.start_daemon()
        bystander, program = self.started(), self.started()
        for cause, begin, end in (
                ("managed memory", "make('cuMemAllocManaged', 1, 1)", "free()"),
                ("shares device memory", "alloc(4) or call('cuIpcGetMemHandle', 0, made[-1] + 8)",
                 "free()"),
                ("shares device memory", "make('cuIpcOpenMemHandle_v2', IpcHandle(), 1)",
                 "call('cuIpcCloseMemHandle', made.pop())"),
                ("release 570", "cuda.stand_in_refuse(b'state')", "0"),
                ("CUDA_ERROR_OUT_OF_MEMORY", "cuda.stand_in_refuse(b'checkpoint')", "0")):
            program(begin)
            self.assert_refused(["suspend"], f"(pid {program.pid})", cause)
            self.assertEqual([program(f"{end} or launch()"), bystander("launch()")], [0, 0])


if __name__ == "__main__":
    main()
