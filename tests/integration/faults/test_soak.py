"""A brief soak: results stay right while clients and workers are killed."""

from harness.xpuctl import DEVICE, PREFIX, Case, main


class Soak(Case):
    def test_mixed_clients_get_right_results_through_kills(self):
        output = self.xpuctl("--seconds", "3", "--clients", "12", "--device", DEVICE,
                             program=PREFIX / "tests/soak/xpud-soak")
        self.assertRegex(output, r"[1-9]\d* rounds right")
        self.assertRegex(output, r"killed [1-9]\d* clients and [1-9]\d* workers")
        self.assertIn("the ledger is back at zero", output)
        self.assertRegex(output, r"[1-9]\d{2,} idle clients")

    def test_interrupts_kicks_and_timeouts_cost_bystanders_no_job(self):
        output = self.xpuctl("--seconds", "10", "--clients", "6", "--device", DEVICE, "--seed", "1",
                             "--bystanders", program=PREFIX / "tests/soak/xpud-soak")
        self.assertRegex(output, r"[1-9]\d* rounds right, 0 interrupted")
        self.assertRegex(output, r"interrupted: [1-9]\d*, kicked: [1-9]\d*, timed out: [1-9]")
        self.assertIn("the ledger is back at zero", output)


if __name__ == "__main__":
    main()
