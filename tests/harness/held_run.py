"""A client that stays for as long as a test wants it."""

import contextlib
import io
import os

import numpy as np

from harness.xpuctl import BASIC, run_words, wait_until


class HeldRun:
    """An xpuctl run that holds memory, and waits for the last byte of its input."""

    def __init__(self, case, *words, start=None, source="/dev/stdin", **popen):
        """`start` stands in for case.start, and `source` is its name for standard input."""
        self.case = case
        reader, writer = os.pipe()
        self.pipe = case.enterContext(open(writer, "wb", buffering=0))
        with open(reader) as stdin:
            self.process = (start or case.start)(
                *run_words(BASIC, "increment", "--global", 64, f"in={source}", *words),
                stdin=stdin, **popen)
        saved = io.BytesIO()
        np.save(saved, np.zeros(64, np.uint32))
        self.pipe.write(saved.getvalue()[:-1])
        self.row = wait_until(self.find_row, "the client to hold memory")
        self.id = self.row["id"]

    def find_row(self):
        self.case.assertIsNone(self.process.poll())
        for row in self.case.json("clients"):
            if row["pid"] == self.process.pid and row["memory_bytes"]:
                return row
        return None

    def resume(self):
        """Returns the process."""
        # One that was kicked while it was still setting up has exited already.
        with contextlib.suppress(BrokenPipeError):
            self.pipe.write(b"\0")
        self.pipe.close()
        return self.process
