"""xpuctl and the daemon, started with standard input, output or error closed."""

import os

import numpy

from harness.xpuctl import BASIC, DEVICE, PREFIX, Case, main, run_words, wait_until


def closing(streams):
    """For preexec_fn."""
    return lambda: [os.close(fd) for fd in streams]


def increment():
    numpy.save("x.npy", numpy.arange(4, dtype="u4"))
    return run_words(BASIC, "increment", "--global", "4", "inout=x.npy")


class ClosedStreams(Case):
    def assert_null(self, pid, streams):
        self.assertEqual({os.readlink(f"/proc/{pid}/fd/{fd}") for fd in streams}, {"/dev/null"})

    def test_xpuctl_has_its_socket_elsewhere(self):
        for streams in ((0,), (2,), (0, 2)):
            top = self.start("--json", "top", preexec_fn=closing(streams))
            self.assertTrue(top.stdout.readline())
            self.assert_null(top.pid, streams)

    def test_xpuctl_prints_into_neither_its_socket_nor_its_results(self):
        self.xpuctl(*increment(), preexec_fn=closing((0, 2)))
        self.assertEqual(numpy.load("x.npy").tolist(), [1, 2, 3, 4])
        self.assert_refused(increment(), "standard output", preexec_fn=closing((0, 1)))
        self.assertNotIn("dropped client", self.daemon.said())

    def test_the_daemon_logs_into_none_of_its_files_and_runs_jobs(self):
        for streams in ((0,), (1,), (2,), (0, 1, 2)):
            daemon = self.start("--socket", "x.sock", "--state-dir", "state", "--config",
                                "/dev/null", "--metrics", "off",
                                *(["--drivers", "cpu"] if DEVICE == "cpu" else []),
                                program=PREFIX / "bin/xpud", preexec_fn=closing(streams))
            wait_until(lambda: "x.sock" in os.listdir() and
                       self.start("--socket", "x.sock", "status").wait() == 0, "the daemon")
            self.xpuctl("--socket", "x.sock", *increment())
            self.assertEqual(numpy.load("x.npy").tolist(), [1, 2, 3, 4])
            self.assert_null(daemon.pid, streams)
            daemon.terminate()
            self.finish(daemon)


if __name__ == "__main__":
    main()
