#!/usr/bin/python3
"""xpuctl kick."""

from pathlib import Path

from harness.held_run import HeldRun
from harness.xpuctl import FAILED, UNREACHABLE, USAGE, Case, main, wait_until


class Kick(Case):
    def assert_kicked(self, client):
        wait_until(lambda: client.id not in [row["id"] for row in self.json("clients")],
                   "the client to go")
        self.assertIn("kicked", self.finish(client.resume(), UNREACHABLE)[1])

    def test_a_kicked_client_fails_and_its_neighbour_goes_on(self):
        kicked, neighbour = HeldRun(self), HeldRun(self)
        self.assertEqual(self.xpuctl("kick", kicked.id), "")
        self.assert_kicked(kicked)
        self.finish(neighbour.resume())
        wait_until(lambda: not any(row["memory_bytes"] for row in self.json("status")["workers"]),
                   "the memory to be freed")

    def test_json_lists_each_kicked_client_once(self):
        first, second = HeldRun(self), HeldRun(self)
        self.assertEqual(self.json("kick", second.id, first.id, second.id),
                         {"kicked": [second.id, first.id]})
        self.assert_kicked(first)
        self.assert_kicked(second)

    def test_a_tenant_loses_all_its_clients(self):
        self.use_daemon()
        first, second = HeldRun(self), HeldRun(self)
        self.assert_refused(["kick", "--tenant", "unknown"], "no tenant 'unknown'")
        self.assert_refused(["kick", "--tenant", first.row["tenant"], first.id], "either",
                            status=USAGE)
        self.assertEqual(self.json("kick", "--tenant", first.row["tenant"]),
                         {"kicked": [first.id, second.id]})
        self.assert_kicked(first)
        self.assert_kicked(second)

    def test_an_unknown_client_does_not_spare_the_others(self):
        client = HeldRun(self)
        self.assert_refused(["kick", "--json", 2**64 - 1, client.id], str(2**64 - 1), status=FAILED)
        self.assert_kicked(client)
        self.assert_refused(["kick", client.id], str(client.id), status=FAILED)

    def test_wrong_usage_kicks_nobody(self):
        client = HeldRun(self)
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


if __name__ == "__main__":
    main()
