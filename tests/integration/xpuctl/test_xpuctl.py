#!/usr/bin/python3
"""xpuctl's usage, and the commands that look at a daemon."""

import contextlib
import os
import re
import sqlite3
import time
from pathlib import Path

import numpy as np

from harness.held_run import HeldRun
from harness.xpuctl import (ARRAYS, BASIC, UNREACHABLE, USAGE, XPUCTL, Case, main, run_words,
                            wait_until)

COMMANDS = """status top devices clients kick suspend resume jobs profile trace measure buffers
    run exec build doctor help""".split()
JOB_KEYS = """id tenant client pid program device device_uuid device_name queue kind kernel status
    bytes global_x global_y global_z local_x local_y local_z submitted_ns started_ns ended_ns
    duration_ns label uid""".split()


class Usage(Case):
    def test_each_command_has_help_with_examples(self):
        overview = self.xpuctl("--help")
        self.assertEqual(self.xpuctl("help"), overview)
        for command in COMMANDS:
            self.assertIn(f"\n  {command} ", overview)
            text = self.xpuctl("help", command)
            self.assertIn(f"Examples:\n  xpuctl {command}", text)
            self.assertEqual(self.xpuctl(command, "-h"), text)

    def test_the_version_is_the_daemons(self):
        self.assertEqual(self.xpuctl("--version"), f"xpuctl {self.json('status')['version']}\n")

    def test_wrong_usage_is_explained(self):
        run = ["run", BASIC, "empty"]
        for words, cause in [
            ([], "give a command"),
            (["stats"], "no command 'stats'; the commands are status"),
            (["help", "\033[2J"], r"no command '\x1b[2J'"),
            (["status", "--verbose"], "no option --verbose"),
            (["status", "--limit", 3], "status does not take the option --limit"),
            (["status", "now"], "'now'"),
            (["jobs", "--limit"], "needs a value"),
            (["jobs", "--limit", -1], "out of the range"),
            (["build"], "too few arguments"),
            (run, "needs --global"),
            (run + ["--global", "8x8"], "N[,N[,N]]"),
            (run + ["--global", "1,1,1,1"], "one to three"),
            (run + ["--global", "1,024"], "a comma starts the next dimension"),
            (run + ["--global", "8,8", "--local", 8], "number of dimensions"),
            (run + ["--global", 8, "--local", 0], "cannot be empty"),
            (run + ["--global", 8, "--timeout", "soon"], "--timeout takes a time"),
            (run + ["--global", 8, "--timeout", 0], "a time above 0"),
            (run + ["--global", 8, "--label", "x" * 64], "63"),
            (["top", "--interval", 0], "from 10ms to 1h"),
            (["top", "--frames", 0], "above 0"),
            (["doctor", "--timeout", "soon"], "--timeout takes a time"),
            (run + ["--global", 8, "x.npy"], "in=FILE.npy"),
        ]:
            with self.subTest(words):
                self.assert_refused(words, cause, "xpuctl help", status=USAGE)

    def test_with_no_daemon_it_says_where_it_looked_and_how_to_start_one(self):
        socket = Path.cwd() / "absent.sock"
        for words in (["status"], ["devices"], ["clients"], ["jobs"], ["top"],
                      run_words(BASIC, "increment", "--global", 1, "out:u4:1=x.npy")):
            errors = self.assert_refused([*words, "--socket", socket], str(socket),
                                         status=UNREACHABLE)
            self.assertRegex(errors, r"(?i)start.*xpud")

    def test_a_daemon_that_dies_during_a_run_is_unreachable(self):
        self.use_daemon(killed=True)
        client = self.start(*run_words(BASIC, "hold", "--global", 1, "out:u4:2=flags.npy"))
        wait_until(lambda: self.json("jobs"), "the output to be zeroed")
        self.daemon.kill()
        self.finish(client, UNREACHABLE)
        self.assertEqual(os.listdir(), [])

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            for words in (["status"], ["devices", "--json"], ["help"], ["doctor"],
                          ["top", "--interval", "10ms"]):
                self.assert_refused(words, "cannot write to standard output", stdout=full)
        self.assert_refused(["status"], "standard output", preexec_fn=lambda: os.close(1))


class Status(Case):
    def test_status_gives_the_verdict_first(self):
        ran = self.launch(BASIC, "empty", "--global", 1)
        status = self.json("status")
        self.assertIs(status["healthy"], True)
        self.assertIsInstance(status["clients"], int)
        self.assertEqual(status["problems"], [])
        self.assertEqual(status["socket"], str(self.daemon.socket))
        self.assertEqual([{**device, "readings": []} for device in status["devices"]],
                         [{**device, "readings": []} for device in self.json("devices")])
        tenant, = [row for row in status["tenants"] if row["device"] == ran["device"]]
        self.assertGreater(tenant["usage"]["jobs"], 0)
        self.assertEqual([status["history"][key] for key in ("problem", "rows_dropped")], [None, 0])
        self.assertIn(ran["device"], [worker["device"] for worker in status["workers"]])
        text = self.xpuctl("status")
        self.assertRegex(text, r"\Axpud \S+ is healthy: ")
        self.assertIn(ran["device_name"], text)

    def test_status_says_why_a_driver_gave_no_device(self):
        self.use_daemon(XPUD_CPU_THREADS="none")
        status = self.json("status")
        text = self.xpuctl("status")
        self.assertIn("cpu", [line.split(":")[0] for line in status["missing_drivers"]])
        for sentence in status["missing_drivers"] + status["problems"]:
            self.assertIn(sentence, text)
        self.assertEqual("NOT HEALTHY" in text, not status["healthy"])

    def test_devices_have_their_properties(self):
        devices = self.json("devices")
        table = self.xpuctl("devices")
        self.assertTrue(devices)
        for index, device in enumerate(devices):
            properties = device["properties"]
            self.assertEqual((device["index"], device["state"]), (index, "ready"))
            self.assertIn(device["backend"], ["level_zero", "cuda"])
            self.assertRegex(device["uuid"], r"\A[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")
            self.assertRegex(table, f"{device['uuid']} +{re.escape(device['name'])}")
            self.assertEqual(properties["name"], device["name"])
            self.assertIn("round_to_nearest", properties["single_fp_config"])
            self.assertEqual(len(properties["max_work_item_sizes"]), 3)
            self.assertLessEqual(set(properties["defaults"]), set(properties))

    def test_a_device_is_chosen_by_index_or_uuid(self):
        ran = self.launch(BASIC, "empty", "--global", 1)
        for selector in ran["device"], ran["device_uuid"], ran["device_uuid"][:13].upper():
            again = self.launch(BASIC, "empty", "--global", 1, "--device", selector)
            self.assertEqual(again["device_uuid"], ran["device_uuid"])
        self.assert_refused(run_words(BASIC, "empty", "--global", 1, "--device", "tpu"), "tpu")

    def test_a_client_is_listed_with_its_memory_and_its_name_stays_text(self):
        name = 'a"\033[2J\n'
        os.symlink(XPUCTL, name)
        started_ns = time.time_ns()
        client = HeldRun(self, program=f"./{name}")
        row = client.row
        self.assertEqual(row["program"], name)
        self.assertEqual(len(row["devices"]), 1)
        self.assertTrue(started_ns <= row["connected_ns"] <= time.time_ns())
        self.assertIn(r'a"\x1b[2J\x0a', self.xpuctl("status"))
        self.assertRegex(self.xpuctl("clients"),
                         rf'{row["id"]} +{row["pid"]} +{row["tenant"]} .*iB +a"\\x1b\[2J\\x0a')
        self.finish(client.resume())
        self.assertIn(r'a"\x1b[2J\x0a', self.xpuctl("jobs"))


class Jobs(Case):
    def wait_for_kernel_row(self, ran):
        """A worker reports its jobs in batches, so they arrive a little after the result."""
        def find():
            rows = self.json("jobs")
            kernels = [row for row in rows if row["kind"] == "kernel"]
            return kernels and kernels[0]["duration_ns"] == ran["duration_ns"] and rows
        return wait_until(find, "the job's row")

    def test_a_run_is_listed_as_the_database_has_it(self):
        before = time.time_ns()
        ran = self.launch(BASIC, "coordinates", "--global", "6,4", "--local", "3,2",
                          "out:u4:4x6x4=out.npy")
        rows = self.wait_for_kernel_row(ran)
        kernel = next(row for row in rows if row["kind"] == "kernel")
        fill = next(row for row in rows if row["kind"] == "fill")
        self.assertEqual(list(kernel), JOB_KEYS)
        self.assertEqual([kernel[key] for key in JOB_KEYS[10:19]],
                         ["coordinates", "ok", None, 6, 4, 1, 3, 2, 1])
        self.assertEqual([fill[key] for key in JOB_KEYS[10:19]], [None, "ok", 384] + [None] * 6)
        self.assertEqual(kernel["device_uuid"], ran["device_uuid"])
        self.assertTrue(before <= kernel["submitted_ns"] <= time.time_ns())
        self.assertRegex(self.xpuctl("jobs"), r"kernel +coordinates +6x4 +[\d.]+ [mun]?s +ok\n")

        uri = f"file:{self.daemon.state}/xpud.db?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            for row in rows:
                stored = database.execute(f"SELECT {', '.join(JOB_KEYS)} FROM jobs WHERE id = ?",
                                          [row["id"]]).fetchone()
                self.assertEqual(stored, tuple(row.values()))

    def test_a_label_names_every_job_of_a_run_and_stays_text(self):
        label = '=a,"\033(2J\n'
        self.launch(BASIC, "increment", "--global", 1, "out:u4:1=x.npy", "--label", label)
        wait_until(lambda: {row["kind"] for row in self.json("jobs") if row["label"] == label}
                   >= {"fill", "kernel", "copy"}, "the labelled jobs")
        self.assertNotIn("\033", self.xpuctl("jobs"))

    def test_the_list_goes_on_past_one_reply(self):
        np.save("x.npy", np.zeros(1, np.int32))
        for _ in range(101):
            self.launch(ARRAYS, "hundred_buffers", "--global", 0, *["in=x.npy"] * 100)
        self.wait_for_kernel_row(self.launch(BASIC, "empty", "--global", 1))
        ids = [row["id"] for row in self.json("jobs", "--limit", "1e9")]
        self.assertGreater(len(ids), 10200)
        self.assertEqual(ids, list(range(ids[0], ids[0] - len(ids), -1)))
        self.assertEqual([row["id"] for row in self.json("--limit=10001", "jobs")], ids[:10001])
        self.assertEqual(len(self.xpuctl("jobs").splitlines()), 1 + 20)


class Workers(Case):
    def test_clients_share_a_worker_unless_one_asks_for_its_own(self):
        clients = [HeldRun(self), HeldRun(self, "--own-worker"), HeldRun(self)]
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
