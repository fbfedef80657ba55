"""xpuctl and the daemon, started with standard input, output or error closed."""

import os
from pathlib import Path

import numpy

from xpuctl_harness import DEADLINE_S, DEVICE, PREFIX, Case, main, run_words, wait_until

CLOSINGS = ((0,), (1,), (2,), (0, 1, 2))


def closing(streams):
    """For preexec_fn."""
    return lambda: [os.close(fd) for fd in streams]


def axpy(output):
    numpy.save("x.npy", numpy.arange(4, dtype="f4"))
    return run_words("builtin", "axpy_f32", "--global", "4", f"out:f4:4={output}", "in=x.npy",
                     "2", "4")


class ClosedStreams(Case):
    def assert_null(self, pid, streams):
        self.assertEqual({os.readlink(f"/proc/{pid}/fd/{fd}") for fd in streams}, {"/dev/null"})

    def test_xpuctl_has_its_socket_elsewhere(self):
        for streams in ((0,), (2,), (0, 2)):
            top = self.start("--json", "top", preexec_fn=closing(streams))
            self.assertTrue(top.stdout.readline())
            self.assert_null(top.pid, streams)

    def test_xpuctl_prints_into_neither_its_socket_nor_its_results(self):
        self.xpuctl(*axpy("expected.npy"))
        self.assertEqual(numpy.load("expected.npy").tolist(), [0, 2, 4, 6])
        for streams in CLOSINGS:
            self.start(*axpy("y.npy"), preexec_fn=closing(streams)).communicate(timeout=DEADLINE_S)
            self.assertEqual(Path("y.npy").read_bytes(), Path("expected.npy").read_bytes())
            os.remove("y.npy")
        self.assertNotIn("dropped client", self.daemon.said())

    def test_the_daemon_logs_into_none_of_its_files_and_runs_jobs(self):
        for streams in CLOSINGS:
            daemon = self.start("--socket", "x.sock", "--state-dir", "state", "--config",
                                "/dev/null", "--metrics", "off",
                                *(["--drivers", "cpu"] if DEVICE == "cpu" else []),
                                program=PREFIX / "bin/xpud", preexec_fn=closing(streams))
            wait_until(lambda: "x.sock" in os.listdir() and
                       self.start("--socket", "x.sock", "status").wait() == 0, "the daemon")
            self.xpuctl("--socket", "x.sock", *axpy("y.npy"))
            self.assertEqual(numpy.load("y.npy").tolist(), [0, 2, 4, 6])
            os.remove("y.npy")
            self.assert_null(daemon.pid, streams)
            daemon.terminate()
            self.finish(daemon)


if __name__ == "__main__":
    main()
