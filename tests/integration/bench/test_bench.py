"""The benchmark runs, checks its results and reports in shape. How fast is no test's business."""

import json
import statistics

from harness.xpuctl import DEADLINE_S, DEVICE, DONE, FAILED, PREFIX, USAGE, Case, main

BENCH = PREFIX / "tests/bench/xpud-bench"

CUDA_ROWS = {"client_memory"}
MPS_ROWS = {"few_processes_mps", "first_result_mps"}
CPU_ROWS = {"warm_run", "idle"}


class Bench(Case):
    def bench(self, *words, status=DONE):
        return self.finish(self.start("--device", DEVICE, *words, program=BENCH), status)

    def assert_consistent(self, row):
        ours, theirs = row["xpud"], row["baseline"]
        for side in ours, theirs:
            self.assertEqual((side["min"], side["max"]), (min(side["values"]), max(side["values"])))
            self.assertAlmostEqual(side["median"], statistics.median(side["values"]),
                                   delta=abs(side["median"]) * 1e-6)
        if theirs["median"]:
            self.assertAlmostEqual(row["ratio"], ours["median"] / theirs["median"],
                                   delta=abs(row["ratio"]) * 1e-6)
        if target := row["target"]:
            value = {"ratio": row["ratio"], "speed_up": row["speed_up"], "xpud": ours["median"],
                     "excess": ours["median"] - theirs["median"]}[target["of"]]
            if value is not None and "about" in target:
                self.assertEqual(target["met"], abs(value - target["about"]) <= 0.2)
            elif value is not None:
                self.assertEqual(target["met"],
                                 target.get("at_least", value) <= value
                                 <= target.get("at_most", value))

    def test_every_row_has_a_figure_beside_its_baseline(self):
        # Our own platform stands in for the peer, which compiles slowly and may be missing.
        output, table = self.bench("--quick", "--json", "--time-limit", DEADLINE_S,
                                   "--opencl-peer", PREFIX / "lib/libxpud-opencl.so.1")
        report = json.loads(output)
        rows = {row["name"]: row for row in report["rows"]}
        listed = [line.split(":")[0].strip() for line in self.bench("--list")[0].splitlines()
                  if line.startswith(" ")]
        self.assertEqual(list(rows), listed)

        skipped = {name for name, row in rows.items() if row["status"] == "skipped"}
        if "own_worker" in rows["two_tenants"]["xpud"]["note"]:
            skipped -= {name for name in skipped if "other tenants" in rows[name]["reason"]}
        if report["device"]["backend"] == "cuda":
            self.assertEqual(skipped - MPS_ROWS, CPU_ROWS)
        else:
            self.assertEqual(skipped - CPU_ROWS, CUDA_ROWS | MPS_ROWS)
        for name, row in rows.items():
            with self.subTest(name):
                self.assertRegex(table, f"(?m)^{name} ")
                self.assertNotIn("{", row["description"])
                if name in skipped:
                    self.assertTrue(row["reason"])
                else:
                    self.assertEqual(row["status"], "measured")
                    self.assert_consistent(row)

        sizes, many = report["sizes"], rows["many_processes"]["xpud"]
        for counts, rate in zip(many["client_jobs"], many["values"], strict=True):
            self.assertEqual(len(counts), sizes["many_processes"])
            self.assertAlmostEqual(sum(counts) * 1000 / sizes["window_ms"], rate, places=2)
        self.assertRegex(rows["many_processes"]["description"],
                         f"of {sizes['many_processes']} processes.* with {sizes['few_processes']}$")
        self.assertIn(f"copy {sizes['copy_bytes'] / 2**20:.2f} MiB ",
                      rows["copy_to_device"]["description"])
        self.assertRegex(rows["two_tenants"]["xpud"]["note"], "second user's|own_worker")
        if DEVICE == "cpu":
            for name in "launch_and_wait", "few_processes", "warm_run", "idle":
                self.assertIn(rows[name]["target"]["met"], (True, False))

    def test_rows_are_chosen_by_name_and_a_missing_peer_is_a_skip(self):
        output, _ = self.bench("--quick", "--json", "--time-limit", DEADLINE_S, "--only",
                               "launch_and_wait_p99,first_result_opencl", "--opencl-peer", "none")
        self.assertEqual([(row["name"], row["status"]) for row in json.loads(output)["rows"]],
                         [("launch_and_wait_p99", "measured"), ("first_result_opencl", "skipped")])

    def test_the_list_gives_the_sizes_of_both_kinds_of_device(self):
        listing = self.bench("--list")[0]
        self.assertRegex(listing, r"of \d+ \(\d+ on the CPU device\) processes.* with \d+\n")
        self.assertNotIn("{", listing)

    def test_the_run_goes_on_past_a_time_limit_and_then_fails(self):
        # The rounds of these take many seconds on any machine.
        names = ["many_processes", "priority"]
        output, table = self.bench("--only", ",".join(names), "--rounds", 99, "--time-limit", "1ms",
                                   "--json", status=FAILED)
        report = json.loads(output)
        self.assertEqual([(each["name"], each["failed"]) for each in report["experiments"][1:]],
                         [(name, True) for name in names])
        for row in report["rows"]:
            self.assertEqual((row["status"], row["xpud"], row["ratio"]), ("failed", None, None))
        self.assertIn("passed the time limit", table)

    def test_wrong_usage_names_its_cause(self):
        for words, cause in [(["--only", "replay,nonsense"], "'nonsense'"), (["--only", ""], "''"),
                             (["--rounds", 0], "--rounds"), (["--rounds", "3x"], "--rounds"),
                             (["--time-limit", "soon"], "--time-limit"), (["extra"], "'extra'")]:
            output, errors = self.bench(*words, status=USAGE)
            self.assertFalse(output)
            self.assertIn(cause, errors)


if __name__ == "__main__":
    main()
