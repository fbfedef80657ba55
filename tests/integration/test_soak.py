"""A brief soak: results stay right while clients and workers are killed."""

from xpuctl_harness import DEVICE, PREFIX, Case, main


class Soak(Case):
    def test_mixed_clients_get_right_results_through_kills(self):
        output = self.xpuctl("--seconds", "3", "--clients", "12", "--device", DEVICE,
                             program=PREFIX / "tests/soak/xpud-soak")
        self.assertRegex(output, r"[1-9]\d* rounds right")
        self.assertRegex(output, r"killed [1-9]\d* clients and [1-9]\d* workers")
        self.assertIn("the ledger is back at zero", output)
        self.assertIn("1000 idle clients", output)


if __name__ == "__main__":
    main()
