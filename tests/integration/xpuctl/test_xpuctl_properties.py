#!/usr/bin/python3
"""The `properties` of `xpuctl devices --json`: every name, a sane value, and defaults marked."""

from harness.xpuctl import Case, main

TEXTS = ["name", "vendor", "driver_version", "version", "platform_name"]
CHOICES = {
    "device_type": ["cpu", "gpu", "accelerator"],
    "global_mem_cache_type": ["none", "read_only", "read_write"],
    "local_mem_type": ["none", "local", "global"],
}
RANGES = {
    "max_parameter_size": (256, 1 << 20),
    "max_compute_units": (1, 1 << 16),
    "max_work_item_dimensions": (3, 3),
    "max_work_group_size": (64, 1 << 16),
    "max_num_sub_groups": (0, 1 << 16),
    "max_clock_frequency": (100, 10_000),
    "address_bits": (64, 64),
    "max_mem_alloc_size": (1 << 27, 1 << 48),
    "mem_base_addr_align": (64, 1 << 16),
    "global_mem_size": (1 << 27, 1 << 48),
    "global_mem_cache_size": (0, 1 << 34),
    "global_mem_cache_line_size": (0, 1024),
    "local_mem_size": (1 << 14, 1 << 30),
    "partition_max_sub_devices": (0, 1 << 16),
    "profiling_timer_resolution": (1, 10**6),
    "gpu_eu_count": (1, 1 << 16),
    "gpu_eu_count_per_subslice": (1, 1024),
    "gpu_eu_simd_width": (1, 128),
    "gpu_hw_threads_per_eu": (1, 128),
}
FP_FLAGS = {"denorm", "inf_nan", "round_to_nearest", "round_to_zero", "round_to_inf", "fma",
            "correctly_rounded_divide_sqrt", "soft_float"}
FALLBACKS = {"gpu_eu_count": 512, "gpu_eu_count_per_subslice": 8, "gpu_eu_simd_width": 8,
             "gpu_hw_threads_per_eu": 8}


class Properties(Case):
    def setUp(self):
        super().setUp()
        self.records = [device["properties"] for device in self.json("devices")]
        self.assertTrue(self.records)

    def test_texts_and_numbers_are_sane(self):
        for record in self.records:
            self.assertIs(record["is_available"], True)
            for name in TEXTS:
                self.assertTrue(record[name].strip(), name)
            for name, choices in CHOICES.items():
                self.assertIn(record[name], choices)
            for name, (least, most) in RANGES.items():
                self.assertIsInstance(record[name], int, name)
                self.assertTrue(least <= record[name] <= most, f"{name} is {record[name]}")
            self.assertLessEqual(record["max_mem_alloc_size"], record["global_mem_size"])
            self.assertEqual(record["mem_base_addr_align"].bit_count(), 1)
            for size in record["sub_group_sizes"]:
                self.assertTrue(1 <= size <= record["max_work_group_size"], size)

    def test_a_type_has_vector_widths_exactly_when_the_device_has_it(self):
        for record in self.records:
            configs = {"half": record["half_fp_config"], "float": record["single_fp_config"],
                       "double": record["double_fp_config"]}
            self.assertLessEqual({"inf_nan", "round_to_nearest"}, set(configs["float"]))
            for config in configs.values():
                self.assertLessEqual(set(config), FP_FLAGS)
            for element in "char", "short", "int", "long", "float", "double", "half":
                widths = [1, 2, 4, 8, 16, 32, 64] if configs.get(element, True) else [0]
                for name in f"preferred_vector_width_{element}", f"native_vector_width_{element}":
                    self.assertIn(record[name], widths, name)

    def test_defaults_are_marked_and_readings_are_not(self):
        for record in self.records:
            defaults = record["defaults"]
            self.assertEqual(len(set(defaults)), len(defaults))
            self.assertLessEqual(set(defaults), set(record) - {"name", "max_work_group_size"})
            for name, fallback in FALLBACKS.items():
                if name in defaults or record["device_type"] == "cpu":
                    self.assertIn(name, defaults)
                    self.assertEqual(record[name], fallback, name)


if __name__ == "__main__":
    main()
