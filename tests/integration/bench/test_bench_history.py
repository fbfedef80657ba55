"""The history's benchmark runs, and its profiles agree with plain SQL."""

from harness.xpuctl import PREFIX, Case, main


class BenchHistory(Case):
    def test_each_figure_stands_beside_a_baseline(self):
        report = self.xpuctl("--quick", program=PREFIX / "tests/bench/xpud-bench-history")
        self.assertEqual(report.count("  xpud "), 4)
        self.assertEqual(report.count("  baseline "), 4)
        self.assertEqual(report.count("which agree"), 3)
        self.assertIn("None was refused", report)


if __name__ == "__main__":
    main()
