#!/usr/bin/python3
"""xpuctl run against NumPy: its arrays and numbers, its refusals, and what it does to files."""

import contextlib
import os
import signal
from pathlib import Path

import numpy as np

from harness.xpuctl import (ARRAYS, BASIC, Case, limit_file_size, main, run_words, snapshot,
                            wait_until)

DTYPES = "b1 i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()
ONE_GROUP = ["--global", 64, "--local", 64]


def make_array(dtype, shape):
    random = np.random.default_rng(1)
    real, imaginary = random.uniform(0, 120, (2, *shape))
    kind = np.dtype(dtype).kind
    values = real > 60 if kind == "b" else real + 1j * imaginary if kind == "c" else real
    return np.asarray(values).astype(dtype)


def add_index_words(count, first="inout=x.npy", second="out:i4:64=old.npy"):
    return run_words(ARRAYS, "add_index", *ONE_GROUP, first, second, count)


class Arrays(Case):
    def assert_kernel_sees(self, array):
        """x.npy reaches the kernel in C order and in the device's byte order."""
        self.launch(ARRAYS, "copy_bytes", *ONE_GROUP, f"out:u1:{array.nbytes}=seen.npy",
                    "in=x.npy", array.nbytes)
        seen = np.load("seen.npy").view(array.dtype.newbyteorder("<")).reshape(array.shape)
        self.assertTrue(np.array_equal(seen, array))

    def test_every_dtype_is_read_in_either_byte_order_and_layout(self):
        for dtype in DTYPES + ["longdouble", "clongdouble"]:
            for order, layout in "<C", ">C", "<F", ">F":
                with self.subTest(dtype=dtype, order=order, layout=layout):
                    array = make_array(np.dtype(dtype).newbyteorder(order), (3, 4, 5))
                    np.save("x.npy", array.copy(layout))
                    self.assert_kernel_sees(array)

    def test_every_dtype_is_written(self):
        for dtype in DTYPES:
            array = make_array(dtype, (2, 3))
            np.save("x.npy", array)
            self.launch(ARRAYS, "copy_bytes", *ONE_GROUP, f"out:{dtype}:2x3=y.npy", "in=x.npy",
                        array.nbytes)
            self.assertEqual(Path("y.npy").read_bytes(), Path("x.npy").read_bytes(), dtype)

    def test_every_rank_is_read_and_written(self):
        for shape in (), (0,), (3, 0, 2), (1,), (2, 1, 3, 1, 2, 2, 3), (1,) * 29 + (2, 3):
            with self.subTest(shape):
                array = make_array("f8", shape)
                np.save("x.npy", array.copy("F"))
                self.launch(ARRAYS, "copy_bytes", *ONE_GROUP,
                            f"out:float64:{'x'.join(map(str, shape))}=y.npy", "in=x.npy",
                            array.nbytes)
                np.testing.assert_array_equal(np.load("y.npy"), array, strict=True)

    def test_every_format_version_is_read(self):
        array = make_array("f4", (3, 4))
        for version in (3, 0), (2, 0), (1, 0):
            with open("x.npy", "wb") as file:
                np.lib.format.write_array(file, array, version)
            self.assert_kernel_sees(array)
        python2 = Path("x.npy").read_bytes().replace(b"(3, 4), }  ", b"(3L, 4L), }")
        self.assertIn(b"3L", python2)
        Path("x.npy").write_bytes(python2)
        self.assert_kernel_sees(array)

    def test_an_inout_file_keeps_its_form_at_any_size(self):
        os.symlink("real.npy", "x.npy")
        for dtype, layout, shape in ("<i4", "C", (5, 7)), (">i4", "F", (211, 127, 131)):
            array = make_array(dtype, shape).copy(layout)
            np.save("real.npy", array)
            os.chmod("real.npy", 0o604)
            ran = self.json(*add_index_words(array.size, second=f"out:i4:{array.size}=old.npy"))
            self.assertEqual(ran["outputs"], ["x.npy", "old.npy"])
            result = np.load("real.npy")
            self.assertTrue(np.array_equal(result, array + np.arange(array.size).reshape(shape)))
            self.assertTrue(np.array_equal(np.load("old.npy"), array.ravel()))
            self.assertEqual((result.dtype.str, np.isfortran(result)), (dtype, layout == "F"))
            self.assertEqual(os.stat("real.npy").st_mode & 0o777, 0o604)
            self.assertTrue(os.path.islink("x.npy"))
            self.assertEqual(sorted(os.listdir()), ["old.npy", "real.npy", "x.npy"])

    def test_arrays_move_where_pinned_memory_is_refused(self):
        array = make_array("i4", (4 << 20,))  # more than one piece
        np.save("x.npy", array)
        self.xpuctl(*add_index_words(array.size, second=f"out:i4:{array.size}=old.npy"),
                    env=self.environment(XPUD_NO_PINNED="1"))
        self.assertTrue(np.array_equal(np.load("x.npy"), array + np.arange(array.size)))
        self.assertTrue(np.array_equal(np.load("old.npy"), array))

    def test_an_output_starts_as_zeros(self):
        np.save("x.npy", np.full(1000, 7, np.int32))
        self.xpuctl(*add_index_words(3, second="out:i4:1000=old.npy"))
        self.assertEqual(np.load("old.npy").tolist(), [7] * 3 + [0] * 997)

    def test_complex_and_bool_arrays_suit_vectors_and_bytes(self):
        values, keep = make_array("c8", (64,)), make_array("b1", (64,))
        np.save("values.npy", values)
        np.save("keep.npy", keep)
        self.launch(ARRAYS, "mask_complex", *ONE_GROUP, "inout=values.npy", "in=keep.npy")
        np.testing.assert_array_equal(np.load("values.npy"), values * keep, strict=True)

    def test_numbers_get_the_parameters_types(self):
        self.launch(ARRAYS, "echo_numbers", "--global", 1, "out:i8:6=whole.npy",
                    "out:f8:4=real.npy", -128, "0xffff", "-1e9", 2**63 - 1, "-7,8", "-.1", 0.1,
                    "-inf,0,3")
        self.assertEqual(np.load("whole.npy").tolist(), [-128, 65535, -10**9, 2**63 - 1, -7, 8])
        self.assertEqual(np.load("real.npy").tolist(), [np.float32(-0.1), 0.1, -np.inf, 3])

    def test_a_run_tells_its_device_and_duration(self):
        ran = self.launch(BASIC, "empty", *ONE_GROUP)
        self.assertGreater(ran["duration_ns"], 0)
        text = self.xpuctl(*run_words(BASIC, "empty", *ONE_GROUP))
        self.assertIn(f"empty ran on device {ran['device']} ({ran['device_name']}) in ", text)
        self.assertIsNone(self.launch(BASIC, "empty", "--global", 0)["duration_ns"])


class Refusals(Case):
    def setUp(self):
        super().setUp()
        np.save("x.npy", np.arange(64, dtype=np.int32))
        Path("old.npy").write_text("precious")

    def test_an_unknown_kernel_lists_those_that_exist(self):
        self.assert_refused(run_words(ARRAYS, "add_idnex", *ONE_GROUP, "inout=x.npy"),
                            "add_idnex", "add_index", "copy_bytes")

    def test_wrong_arguments_are_named(self):
        for dtype in "f8", "u4", "longdouble":
            np.save(f"{dtype}.npy", np.zeros(64, dtype))
        for words, *causes in [
            (add_index_words(64)[:-1], "takes 3 arguments", "uint count", "got 2"),
            (add_index_words(64) + [1], "got 4"),
            (add_index_words(2.5), "argument 3 (uint count)", "not a whole number"),
            (add_index_words(-1), "0 to 4294967295"),
            (add_index_words("in=x.npy"), "it takes a number"),
            (add_index_words(64, 5), "argument 1", "it takes a buffer"),
            (add_index_words(64, "local=256"), "it takes a buffer"),
            (add_index_words(64, "inout=f8.npy"), "f8.npy holds float64", "astype('int32')"),
            (add_index_words(64, "in=u4.npy"), "takes int32", "holds uint32"),
            (add_index_words(64, "in=longdouble.npy"), "holds longdouble", "astype"),
            (add_index_words(64, second="out:f4:64=old.npy"), "float32", "out:i4:"),
            (add_index_words(64, second=f"out:i4:{2**58}=old.npy"), "old.npy: "),
        ]:
            with self.subTest(words):
                self.assert_refused(words, *causes)

    def test_an_impossible_work_group_is_refused(self):
        for sizes, cause in [(["--global", 64, "--local", 7], "does not divide"),
                             (["--global", 2**20, "--local", 2**20], "limit")]:
            self.assert_refused(add_index_words(64) + sizes, cause)
        self.assert_refused(run_words(BASIC, "group_sums", *ONE_GROUP, "out:i4:1=old.npy",
                                      "in=x.npy", "local=1G"), "local memory")

    def test_a_file_that_is_no_array_of_numbers_is_refused(self):
        whole = Path("x.npy").read_bytes()
        np.save("objects.npy", np.array([None]))
        np.save("strings.npy", np.array(["größe"]))
        np.save("records.npy", np.zeros(2, [("a", "i4"), ("b", "f4")]))
        np.savez("archive.npz", np.zeros(2))
        for name, content in {
            "cut.npy": whole[:-1],
            "stub.npy": whole[:40],
            "twice.npy": whole + whole,
            "text.npy": b"1 2 3\n",
            "garbled.npy": whole.replace(b"shape", b"sh\x1bpe"),
            "long.npy": b"\x93NUMPY\2\0\0\0\0\x40" + whole[10:],
            "vast.npy": whole.replace(b"(64,), }" + b" " * 17, b"(4611686018427387904,), }"),
        }.items():
            Path(name).write_bytes(content)
        for name, cause in {
            "objects.npy": "Python objects", "strings.npy": "strings", "records.npy": "structured",
            "archive.npz": ".npz archive", "cut.npy": "needs 256 bytes of data, but it has 255",
            "stub.npy": "truncated", "twice.npy": "after its array", "text.npy": "not a .npy file",
            "garbled.npy": r"sh\x1bpe", "long.npy": "over the limit", "vast.npy": "overflows",
            "absent.npy": "No such file",
        }.items():
            with self.subTest(name):
                self.assert_refused(add_index_words(64, f"inout={name}"), name, cause)

    def test_bad_outputs_are_caught_before_the_daemon_is_asked(self):
        no_daemon = ["--socket", "absent.sock"]
        for path, cause in ("./x.npy", "same file"), ("absent/y.npy", "No such"), (".", "folder"):
            self.assert_refused(add_index_words(64, second=f"out:i4:64={path}") + no_daemon, cause)

    def test_a_job_that_faults_or_overruns_changes_nothing(self):
        np.save("flags.npy", np.zeros(2, np.uint32))
        self.assert_refused(run_words(BASIC, "store_at", "--global", 1, "inout=flags.npy", 2**50,
                                      1), "kernel store_at of this program faulted: ")
        self.assert_refused(run_words(BASIC, "hold", "--global", 1, "--timeout", "500ms",
                                      "inout=flags.npy"), "kernel hold: ", "500 ms")
        self.xpuctl(*add_index_words(64))
        self.assertEqual(np.load("x.npy").tolist(), list(range(0, 128, 2)))

    def test_running_out_of_room_at_the_last_output_changes_nothing(self):
        self.assert_refused(add_index_words(64, second="out:i4:1000000=old.npy"),
                            "old.npy: cannot write", preexec_fn=limit_file_size(2**20))

    def test_a_result_that_cannot_be_printed_changes_nothing(self):
        with open("/dev/full", "w") as full:
            self.assert_refused(add_index_words(64), "standard output", stdout=full)

    def test_a_signal_changes_nothing(self):
        """A full pipe holds xpuctl between writing its outputs and renaming them."""
        reader, writer = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        with contextlib.suppress(BlockingIOError):
            while os.write(writer, bytes(4096)):
                pass
        os.set_blocking(writer, True)

        before = snapshot()
        for number in signal.SIGINT, signal.SIGTERM:
            process = self.start(*add_index_words(64), stdout=writer,
                                 preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
            wait_until(lambda: len(os.listdir()) == 4 or process.poll(), "two temporary files")
            process.send_signal(number)
            self.finish(process, -number)
            self.assertEqual(snapshot(), before)


if __name__ == "__main__":
    main()
