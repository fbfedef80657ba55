#!/usr/bin/python3
"""xpuctl jobs, profile and trace, on a daemon and on database files."""

import contextlib
import csv
import datetime
import io
import json
import math
import os
import pwd
import sqlite3
import time
from decimal import Decimal
from pathlib import Path

from harness.xpuctl import (BASIC, FAILED, UNREACHABLE, USAGE, XPUCTL, Case, limit_file_size, main,
                            needs_compiler, run_words, wait_until)

COMMANDS = [["jobs"], ["profile"], ["trace", "-o", "trace.json"]]
AWKWARD = '=A1,"b"\n\033[2J\\é'
SHOWN = r'=A1,"b"\x0a\x1b[2J\é'
IN_CSV = '\'=A1,"b"\n\\x1b[2J\\é'


def iso(unix_ns):
    moment = datetime.datetime.fromtimestamp(unix_ns // 10**9, datetime.timezone.utc)
    return f"{moment:%FT%T}.{unix_ns % 10**9:09}Z"


def ids(rows):
    return [row["id"] for row in rows]


class History(Case):
    """The tests share one recording, whose labelled jobs are in two periods around `middle`."""

    rows = None

    def setUp(self):
        super().setUp()
        if History.rows is None:
            self.record()

    def record(self):
        def run(kernel, label, *words, status=0, **popen):
            words = run_words(BASIC, kernel, *(["--label", label] if label else []), *words)
            self.finish(self.start(*words, **popen), status)

        run("store_at", None, "--global", 1, "out:u4:1=x.npy", 2**44, 1, status=FAILED)
        start = time.time_ns()
        run("churn", "frame 1", "--global", 1, "out:u4:1=x.npy", 10)
        run("coordinates", "setup", "--global", "6,4", "--local", "3,2", "out:u4:4x6x4=x.npy")
        History.middle = time.time_ns()
        run("churn", "frame 2", "--global", 1, "out:u4:1=x.npy", 2000000)
        os.symlink(XPUCTL, AWKWARD)
        run("empty", AWKWARD, "--global", 1, program=f"./{AWKWARD}")
        wait_until(lambda: self.json("jobs", "--kernel", "empty"), "the last job's row")
        wait_until(lambda: time.time_ns() > 2 * self.middle - start,
                   "the second period to be as long as the first")
        History.rows = self.json("jobs", "--limit", "all")
        for path in list(Path().iterdir()):
            path.unlink()

    def kernel_row(self, name):
        return next(row for row in self.rows if row["kernel"] == name)

    def copy_database(self, *statements):
        """Makes copy.db, and changes it."""
        uri = f"file:{self.daemon.state}/xpud.db?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as original, \
                contextlib.closing(sqlite3.connect("copy.db")) as copy:
            original.backup(copy)
            for statement in statements:
                copy.execute(*statement)
            copy.commit()
        return ["--database", "copy.db"]

    def csv(self, *words):
        return list(csv.DictReader(io.StringIO(self.xpuctl(*words, "--csv"))))

    def trace(self, *words):
        """Returns the document, with exact numbers, and the events that are jobs."""
        self.xpuctl("trace", "-o", "trace.json", *words)
        document = json.loads(Path("trace.json").read_text("utf-8"), parse_float=Decimal)
        return document, [event for event in document["traceEvents"] if event["ph"] != "M"]

    def assert_csv_is_json(self, *words):
        rows, lines = self.json(*words), self.csv(*words)
        self.assertTrue(rows)
        self.assertEqual([list(row) for row in rows], [list(line) for line in lines])
        for row, line in zip(rows, lines):
            for key, value in row.items():
                if isinstance(value, float):
                    self.assertEqual(float(line[key]), value)
                else:
                    self.assertEqual(line[key], {None: "", AWKWARD: IN_CSV}.get(value, str(value)))


class Filters(History):
    def test_each_filter_chooses_the_same_jobs_in_every_command_and_source(self):
        job = self.kernel_row("coordinates")
        moment = job["submitted_ns"]
        sources = [[], self.copy_database()]
        for words, passes in [
            (["--since", iso(moment)], lambda row: row["submitted_ns"] >= moment),
            (["--until", iso(moment)], lambda row: row["submitted_ns"] < moment),
            (["--since", "yesterday", "--tenant", job["tenant"]], lambda row: True),
            (["--until", "7d"], lambda row: False),
            (["--tenant", "' OR 1 --"], lambda row: False),
            (["--client", job["client"]], lambda row: row["client"] == job["client"]),
            (["--pid", job["pid"]], lambda row: row["pid"] == job["pid"]),
            (["--program", "xpu*"], lambda row: row["program"] == "xpuctl"),
            (["--kernel", "c*"], lambda row: row["kernel"] in ("churn", "coordinates")),
            (["--label", "frame ?"], lambda row: row["label"] in ("frame 1", "frame 2")),
            (["--status", "failed"], lambda row: row["status"] != "ok"),
            (["--status", "ok", "--kind", "kernel"],
             lambda row: row["kernel"] and row["status"] == "ok"),
            (["--min-duration", f"{job['duration_ns']}ns"],
             lambda row: (row["duration_ns"] or 0) >= job["duration_ns"]),
            (["--device", job["device"]], lambda row: True),
            (["--device", 999], lambda row: False),
        ]:
            with self.subTest(words):
                expected = ids(filter(passes, self.rows))
                for source in sources:
                    self.assertEqual(ids(self.json("jobs", "--limit=all", *words, *source)),
                                     expected)
                self.assertEqual(ids(event["args"] for event in self.trace(*words)[1]), expected)
                # A profile may count whole minutes.
                if words[1] != iso(moment):
                    self.assertEqual(sum(row["count"] for row in self.json("profile", *words)),
                                     len(expected))

    def test_the_daemon_looks_a_device_up(self):
        job = self.rows[0]
        kind = self.json("devices")[job["device"]]["properties"]["device_type"]
        for name in kind, job["device_uuid"][:13]:
            self.assertEqual(self.json("jobs", "--device", name, "--limit", 1), [job])
        self.assert_refused(["jobs", "--device", "0123456789abcdef"], "no device's UUID")

    def test_a_bad_value_is_wrong_usage_that_says_what_is_accepted(self):
        shared = [
            (["--since", "2026"], "--since: '2026' is not a time; give how long ago"),
            (["--until", "2026-02-30"], "--until: '2026-02-30' is not a time"),
            (["--since", "1h", "--until", "2h"], "must be earlier than --until"),
            (["--client", "render"], "a whole number above 0"),
            (["--pid", 0], "a whole number above 0"),
            (["--status", "bad"], "one of failed, ok, invalid_argument"),
            (["--kind", "\033[2J"], r"'\x1b[2J'; it takes one of kernel, copy, fill"),
            (["--device", "tpu"], "an index, a UUID or its start, gpu or cpu"),
            (["--device", "gpu", "--database", "x"], "only an index"),
            (["--kernel", "k" * 4097], "at most 4096 bytes"),
            (["--min-duration", "5"], "a time with its unit"),
            (["--limit", "some"], "a whole number or all"),
            (["--database", "x", "--socket", "y"], "not both"),
        ]
        cases = [(COMMANDS[i % 3] + words, cause) for i, (words, cause) in enumerate(shared)]
        for words, cause in cases + [
            (["jobs", "--csv", "--json"], "not both"),
            (["jobs", "--sort", "size"], "newest, duration, wait or bytes"),
            (["profile", "--by", "queue"], "label, program, user, tenant, client or device"),
            (["profile", "--compare", "1d"], "needs --since"),
            (["profile", "--since", "1h", "--compare", "last"], "or previous"),
            (["profile", "--since", "1h", "--compare", "10min"], "would overlap"),
            (["profile", "--since", "1970-01-02", "--compare", "previous"], "before 1970"),
            (["jobs", "--since", "2261-01-01"], "is in the future"),
            (["trace"], "needs -o FILE"),
            (["trace", "-o", "-"], "does not write to standard output"),
        ]:
            with self.subTest(words):
                self.assert_refused(words, cause, f"xpuctl help {words[0]}", status=USAGE)

    def test_a_trace_does_not_replace_the_file_of_standard_output(self):
        Path("log").write_text("kept")
        with open("log", "a") as log:
            self.assert_refused(["trace", "-o", "/dev/stdout"], "standard output", stdout=log)


class Sources(History):
    def test_with_no_daemon_it_offers_a_database(self):
        for words in COMMANDS:
            self.assert_refused([*words, "--socket", Path.cwd() / "absent.sock"], "--database",
                                status=UNREACHABLE)

    def test_a_file_or_a_state_folder_needs_no_daemon(self):
        self.copy_database()
        environment = self.environment(XPUD_SOCKET=str(Path.cwd() / "absent.sock"))
        for database in "copy.db", self.daemon.state:
            for words in ["jobs"], ["profile", "--csv"]:
                self.assertEqual(self.xpuctl(*words, "--database", database, env=environment),
                                 self.xpuctl(*words))

    def test_a_file_that_is_no_database_is_named(self):
        Path("notes.txt").write_text("not a database\n" * 100)
        for words in COMMANDS:
            for name in "absent.db", "notes.txt":
                self.assert_refused([*words, "--json", "--database", name], name)


class Jobs(History):
    def test_rows_mirror_the_view(self):
        self.copy_database()
        with contextlib.closing(sqlite3.connect("copy.db")) as database:
            database.row_factory = sqlite3.Row
            stored = [dict(row) for row in database.execute("SELECT * FROM jobs ORDER BY id DESC")]
        self.assertEqual(self.rows, stored)
        self.assert_csv_is_json("jobs")
        self.assertRegex(self.xpuctl("jobs"),
                         r"xpuctl +setup +\d+ +kernel +coordinates +6x4 +[\d.]+ [mun]?s +ok\n")

    def test_each_order_puts_the_largest_first(self):
        def wait(row):
            return row["started_ns"] and max(row["started_ns"] - row["submitted_ns"], 0)

        for order, value in [("newest", lambda row: 0), ("bytes", lambda row: row["bytes"]),
                             ("duration", lambda row: row["duration_ns"]), ("wait", wait)]:
            expected = sorted(self.rows, key=lambda row: 1 if value(row) is None else -value(row))
            self.assertEqual(self.json("jobs", "--sort", order, "--limit", "all"), expected)
        self.assertRegex(self.xpuctl("jobs", "--sort", "wait"), r" WAIT\n.* ok +[\d.]+ [mun]?s\n")

    def test_no_match_leaves_the_headings(self):
        nothing = ["jobs", "--kernel", "absent"]
        self.assertEqual(self.json(*nothing), [])
        self.assertEqual(self.xpuctl(*nothing, "--csv"), ",".join(self.rows[0]) + "\n")
        self.assertRegex(self.xpuctl(*nothing), r"\AID .* STATUS\n\Z")

    def test_long_listings_are_paged(self):
        more = ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10010) "
                "INSERT INTO job_rows (origin, queue, kind, status, submitted_ns) "
                "SELECT origin, queue, kind, status, submitted_ns + i FROM n, job_rows "
                "WHERE id = ?", [self.rows[0]["id"]])
        source = self.copy_database(more)
        everything = list(range(self.rows[0]["id"] + 10010, 0, -1))
        self.assertEqual(ids(self.json("jobs", "--limit", "all", *source)), everything)
        timed = ids(self.json("jobs", "--sort", "duration", "--min-duration", "1ns", *source))
        self.assertEqual(ids(self.json("jobs", "--sort", "duration", "--limit", "all", *source)),
                         timed + [number for number in everything if number not in timed])
        self.assertEqual(ids(self.csv("jobs", "--limit", 10001, *source)),
                         list(map(str, everything[:10001])))
        lines = self.xpuctl("jobs", "--limit", "all", *source).splitlines()
        self.assertEqual([int(line.split()[0]) for line in lines if line and "STATUS" not in line],
                         everything)
        self.assertEqual(ids(event["args"] for event in self.trace(*source)[1]), everything)

    def test_a_full_output_is_a_failure(self):
        with open("/dev/full", "w") as full:
            for words in ["jobs", "--csv"], ["jobs"], ["profile", "--json"]:
                self.assert_refused(words, "cannot write to standard output", stdout=full)


class Profile(History):
    def test_it_sums_up_the_jobs_by_each_key(self):
        whole = sum(row["duration_ns"] or 0 for row in self.rows)
        for key, fields in [("kernel", ["kind", "kernel"]), ("tenant", ["tenant"]),
                            ("client", ["client", "pid", "program", "tenant"]),
                            ("device", ["device"]), ("label", ["label"]), ("program", ["program"]),
                            ("user", ["uid"])]:
            profile = self.json("profile", "--by", key)
            totals = [row["total_ns"] or 0 for row in profile]
            self.assertEqual(totals, sorted(totals, reverse=True))
            self.assertEqual(sum(row["count"] for row in profile), len(self.rows))
            for row in profile:
                jobs = [job for job in self.rows if all(job[f] == row[f] for f in fields)]
                self.assert_sums_up(row, jobs, whole)
            self.assert_csv_is_json("profile", "--by", key)
            self.assertRegex(self.xpuctl("profile", "--by", key), rf"\A *{key.upper()} ")

    def test_users_have_their_names_and_labels_stay_text(self):
        names = {user.pw_uid: user.pw_name for user in reversed(pwd.getpwall())}
        self.assertEqual([(row["uid"], row["user"]) for row in self.json("profile", "--by=user")],
                         [(os.geteuid(), names.get(os.geteuid()))])
        for key in "label", "program":
            self.assertIn(f"\n{SHOWN} ", self.xpuctl("profile", "--by", key))

    def test_counted_launches_show_no_times(self):
        source = self.copy_database(
            ("INSERT INTO words (name) VALUES ('busy')", []),
            ("UPDATE summaries SET measured = 0, max_ns = 0, wait_total_ns = 0, total_ns = 0, "
             "run_histogram = x'', wait_histogram = x''", []),
            ("UPDATE summaries SET count = 0, total_ns = 1000000000, kernel = 0, kind = (SELECT id "
             "FROM words WHERE name = 'busy') WHERE kernel = (SELECT id FROM kernels WHERE name = "
             "'empty')", []))
        table = self.xpuctl("profile", *source)
        self.assertRegex(table, r"\n\(busy\) +- +- +1.00 s +100.0%( +-){4}\n")
        self.assertRegex(table, r"\nchurn +2 +0( +-){6}\n")
        self.assertIn("counted, but not timed", table)
        busy = self.json("profile", *source)[0]
        self.assertEqual([busy["total_ns"], busy["p50_ns"], busy["max_ns"]], [10**9, None, None])

    def assert_sums_up(self, row, jobs, whole):
        measured = [job for job in jobs if job["duration_ns"] is not None]
        self.assertEqual([row["count"], row["measured"], row["failed"]],
                         [len(jobs), len(measured), sum(job["status"] != "ok" for job in jobs)])
        if not measured:
            self.assertEqual({row[key] for key in row if key.endswith(("_ns", "share"))}, {None})
            return
        runs = sorted(job["duration_ns"] for job in measured)
        waits = sorted(max(job["started_ns"] - job["submitted_ns"], 0) for job in measured)
        self.assertEqual([row["total_ns"], row["max_ns"]], [sum(runs), runs[-1]])
        self.assertAlmostEqual(row["share"], sum(runs) / whole, 5)
        for prefix, times in ("", runs), ("wait_", waits):
            for percent in 50, 99:
                exact = times[math.ceil(len(times) * percent / 100) - 1]
                self.assertAlmostEqual(row[f"{prefix}p{percent}_ns"], exact, delta=0.05 * exact)

    def test_the_table_has_units_and_kinds(self):
        table = self.xpuctl("profile")
        self.assertRegex(table, r"\nchurn +2 +0 +[\d.]+ [mun]?s +[\d.]+%( +[\d.]+ [mun]?s){4}\n")
        self.assertRegex(table, r"\n\(fill\) +4 ")
        self.assertRegex(table, r"\nstore_at +1 +1( +-){6}\n")
        self.assertIn("\nCounted from the start of the history until now.\n", table)

    def test_a_limit_leaves_shares_alone_and_notes_go_to_standard_error(self):
        output, errors = self.finish(self.start("profile", "--json", "--limit", 1, "--since", "1d"))
        everything = self.json("profile")
        self.assertEqual(json.loads(output), everything[:1])
        self.assertIn(f"{len(everything) - 1} more rows", errors)
        self.assertRegex(errors, r"Counted from \d{4}-\d\d-\d\d \d\d:\d\d:\d\d until now")

    def test_two_periods_are_compared(self):
        # Only single jobs have labels, so these periods are not widened to whole minutes.
        words = ["profile", "--label", "*", "--kind", "kernel", "--since", iso(self.middle)]
        churn, new, gone = self.json(*words, "--compare", "previous")
        self.assertEqual([new[key] for key in ("kernel", "change", "before_count", "p50_ratio")],
                         ["empty", "new", 0, None])
        self.assertEqual([gone[key] for key in ("kernel", "change", "count", "p50_ns")],
                         ["coordinates", "gone", 0, None])
        self.assertEqual([churn["total_ns"], churn["before_total_ns"]],
                         [row["duration_ns"] for row in self.rows if row["kernel"] == "churn"])

        source = self.copy_database(
            ("UPDATE job_rows SET duration_ns = iif(label = 'frame 1', 1000, 4000)", []))
        table = self.xpuctl(*words, "--compare", "previous", *source)
        self.assertRegex(table, r"\nchurn +\+[23]\d\d% slower .*\nempty +new .*\ncoordinates +gone")
        self.assertRegex(table, r"\nCompared with the jobs from .* until ")
        self.assert_csv_is_json(*words, "--compare", "previous", *source)
        self.assertEqual({row["change"] for row in self.json(*words, "--compare", "1d")}, {"new"})


class Trace(History):
    def test_each_job_is_on_its_queues_track_to_the_nanosecond(self):
        document, events = self.trace()
        origin = document["otherData"]["origin_ns"]
        names = {(event["name"], event["pid"], event["tid"]): event["args"]["name"]
                 for event in document["traceEvents"] if event["ph"] == "M"}
        self.assertEqual(len(names), len({row["client"] for row in self.rows}) +
                         len({row["queue"] for row in self.rows}))
        self.assertEqual(min(event["ts"] for event in events), 0)
        next_start = {}
        for event, row in zip(events, self.rows, strict=True):
            self.assertIn(f"pid {row['pid']}, client {row['client']})",
                          names["process_name", event["pid"], 0])
            self.assertIn(f"queue {row['queue']} on device {row['device']} ",
                          names["thread_name", event["pid"], event["tid"]])
            self.assertEqual(origin + event["ts"] * 1000, row["started_ns"] or row["submitted_ns"])
            for key in "kernel", "label", "bytes", "duration_ns", "status":
                self.assertEqual(event["args"].get(key), row[key])
            if event["ph"] == "X":
                self.assertLess(event["ts"] + event["dur"], next_start.get(event["tid"], math.inf))
                next_start[event["tid"]] = event["ts"]

        by_name = {event["name"]: event for event in events}
        self.assertEqual(by_name["store_at: device_fault"]["ph"], "i")
        row, event = self.kernel_row("coordinates"), by_name["coordinates"]
        self.assertEqual([event["ph"], *map(event["args"].get, ("global", "local", "wait_ns"))],
                         ["X", "6x4", "3x2", row["started_ns"] - row["submitted_ns"]])

    def test_it_says_when_the_limit_leaves_jobs_out(self):
        for limit, truncated in (len(self.rows), False), (2, True):
            self.assertEqual(self.json("trace", "-o", "t.json", "--limit", limit),
                             {"output": "t.json", "jobs": limit, "truncated": truncated})
        self.assertIn("Older jobs are left out", self.xpuctl("trace", "-ot.json", "--limit=2"))

    def test_an_emoji_is_not_escaped_into_surrogates_which_perfetto_refuses(self):
        name = "\U0001f600"
        source = self.copy_database(("UPDATE origins SET program = ? || id", [name]),
                                    ("UPDATE job_rows SET label = ?", [name]))
        self.trace(*source, "--limit", 1)
        self.assertEqual(Path("trace.json").read_bytes().count(name.encode()), 2)

    def test_a_failure_leaves_every_file_as_it_was(self):
        Path("old.json").write_text("old")
        self.assert_refused(["trace", "-o", "old.json"], "old.json: File too large",
                            preexec_fn=limit_file_size(1000))
        self.assert_refused(["trace", "-o", "absent/t.json"], "cannot write absent/t.json")
        self.assert_refused(["trace", "-o", "copy.db", *self.copy_database()], "is the database")


class Names(History):
    def test_awkward_names_stay_text(self):
        # The configuration would refuse such a tenant, but a file may come from anywhere.
        source = self.copy_database(("UPDATE origins SET tenant = ?", [AWKWARD]))
        words = [*source, "--tenant", AWKWARD, "--program", AWKWARD, "--label", AWKWARD]
        for command, keys in [(["jobs", "--kind", "kernel"], ["tenant", "program", "label"]),
                              (["profile", "--by", "client"], ["tenant", "program"])]:
            table = self.xpuctl(*command, *words)
            self.assertEqual(table.splitlines()[1].count(SHOWN), len(keys))
            row, = self.json(*command, *words)
            line, = self.csv(*command, *words)
            self.assertEqual([row[key] for key in keys], [AWKWARD] * len(keys))
            self.assertEqual([line[key] for key in keys], [IN_CSV] * len(keys))
            for style in [], ["--json"], ["--csv"]:
                self.assertNotIn("\033", self.xpuctl(*command, *words, *style))

        document, events = self.trace(*words)
        self.assertEqual(events[0]["args"]["label"], AWKWARD)
        self.assertEqual(document["traceEvents"][0]["args"]["name"].count(AWKWARD), 2)
        self.assertNotIn(b"\033", Path("trace.json").read_bytes())

    @needs_compiler
    def test_a_cpp_kernel_is_shown_and_found_by_its_readable_name(self):
        symbol, shown = "_Z5scalePf", "scale(float*)"
        self.use_daemon(warm=True)
        Path("k.cl").write_text(f"kernel void {symbol}(global float *x) {{ *x = 1; }}\n"
                                "kernel void _Zero(void) {}\n")
        self.assertEqual(self.launch("k.cl", symbol, "--global", 1, "out:f4:1=x.npy")["kernel"],
                         symbol)
        self.launch("k.cl", "_Zero", "--global", 1)
        wait_until(lambda: len(self.json("jobs", "--kind", "kernel")) == 2, "the rows")
        matches = {shown: shown, "scale(*": shown, symbol: shown, "_Z*": "_Zero"}
        for pattern, name in matches.items():
            for command in "jobs", "profile":
                with self.subTest(pattern=pattern, command=command):
                    rows = self.json(command, "--kernel", pattern)
                    self.assertEqual([row["kernel"] for row in rows], [name])
                    self.assertIn(name, self.xpuctl(command, "--kernel", pattern))
        self.assertEqual(self.trace("--kernel", shown)[1][0]["name"], shown)


if __name__ == "__main__":
    main()
