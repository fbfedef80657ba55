"""The benchmark runs and checks its results. How fast it is, is no test's business."""

import json

from xpuctl_harness import DEVICE, PREFIX, Case, main


class Bench(Case):
    def test_every_row_has_a_figure_beside_its_baseline(self):
        report = json.loads(self.xpuctl("--quick", "--json", "--device", DEVICE,
                                        program=PREFIX / "tests/bench/xpud-bench"))
        rows = {row["name"]: row for row in report["rows"]}
        self.assertLessEqual({"first_result", "launch_and_wait", "back_to_back"}, set(rows))
        for row in rows.values():
            self.assertAlmostEqual(row["ratio"] * row["baseline"]["median"] / row["xpud"]["median"],
                                   1, places=4)


if __name__ == "__main__":
    main()
