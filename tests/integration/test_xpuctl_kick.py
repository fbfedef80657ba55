#!/usr/bin/python3
"""xpuctl kick, and what xpuctl shows of workers and the sandbox."""

import contextlib
import io
import os
from pathlib import Path

import numpy as np

from xpuctl_harness import BASIC, FAILED, UNREACHABLE, USAGE, Case, main, run_words, wait_until


class Client:
    """An xpuctl run that holds memory, and waits for the last byte of its input."""

    def __init__(self, case, *words):
        self.case = case
        reader, writer = os.pipe()
        self.pipe = case.enterContext(open(writer, "wb", buffering=0))
        with open(reader) as stdin:
            self.process = case.start(
                *run_words(BASIC, "increment", "--global", 64, "in=/dev/stdin", *words),
                stdin=stdin)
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
        # One that was kicked while it was still setting up has exited already.
        with contextlib.suppress(BrokenPipeError):
            self.pipe.write(b"\0")
        self.pipe.close()
        return self.process


class Kick(Case):
    def assert_kicked(self, client):
        wait_until(lambda: client.id not in [row["id"] for row in self.json("clients")],
                   "the client to go")
        self.assertIn("kicked", self.finish(client.resume(), UNREACHABLE)[1])

    def test_a_kicked_client_fails_and_its_neighbour_goes_on(self):
        kicked, neighbour = Client(self), Client(self)
        self.assertEqual(self.xpuctl("kick", kicked.id), "")
        self.assert_kicked(kicked)
        self.finish(neighbour.resume())
        wait_until(lambda: not any(row["memory_bytes"] for row in self.json("status")["workers"]),
                   "the memory to be freed")

    def test_json_lists_each_kicked_client_once(self):
        first, second = Client(self), Client(self)
        self.assertEqual(self.json("kick", second.id, first.id, second.id),
                         {"kicked": [second.id, first.id]})
        self.assert_kicked(first)
        self.assert_kicked(second)

    def test_an_unknown_client_does_not_spare_the_others(self):
        client = Client(self)
        self.assert_refused(["kick", "--json", 2**64 - 1, client.id], str(2**64 - 1), status=FAILED)
        self.assert_kicked(client)
        self.assert_refused(["kick", client.id], str(client.id), status=FAILED)

    def test_wrong_usage_kicks_nobody(self):
        client = Client(self)
        self.assert_refused(["kick"], "CLIENT_ID...", status=USAGE)
        for word in "", "render", "-1", "1.0", "0x1", " 1", "1,2", 2**64:
            self.assert_refused(["kick", client.id, word], f"'{word}' is not a client's ID",
                                status=USAGE)
        self.finish(client.resume())

    def test_it_has_help_and_needs_a_daemon(self):
        self.assertIn("\n  kick ", self.xpuctl("help"))
        self.assertIn("Examples:\n  xpuctl kick", self.xpuctl("help", "kick"))
        socket = Path.cwd() / "absent.sock"
        self.assert_refused(["kick", 1, "--socket", socket], str(socket), status=UNREACHABLE)


class Isolation(Case):
    def test_clients_share_a_worker_unless_one_asks_for_its_own(self):
        clients = [Client(self), Client(self, "--own-worker"), Client(self)]
        (first,), (own,), (last,) = [client.row["worker_pids"] for client in clients]
        self.assertEqual(first, last)
        self.assertNotEqual(first, own)
        self.assertLessEqual({first, own}, {row["pid"] for row in self.json("status")["workers"]})
        for client in clients:
            self.finish(client.resume())

    def test_status_agrees_with_itself_about_the_sandbox(self):
        status = self.json("status")
        self.assertIs(status["sandboxed"], status["no_sandbox"] is None)
        text = self.xpuctl("status")
        if status["sandboxed"]:
            self.assertNotIn("No sandbox", text)
        else:
            self.assertIn(f"not served: {status['no_sandbox']}\n", text)


if __name__ == "__main__":
    main()
