"""NVML's readings from the library to the metrics, with small stand-ins for NVIDIA's libraries."""

import shutil
import tempfile
import unittest
from pathlib import Path

from harness.sensors import CudaDaemon
from harness.simulated_cuda import build_cuda, build_library
from harness.xpuctl import main, wait_until

GIB = 1 << 30

# The first card answers everything, the second is a MIG instance, the third is denied or makes no
# sense, and the last is unknown. Structures are filled by offset, as nvml.h lays them out.
NVML = r"""
#include <string.h>
typedef unsigned long long u64;
enum { FULL = 1, INSTANCE, ODD };
enum { NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, NOT_LOADED = 9, WRONG_VERSION = 25 };
static int answer(long d) { return d == FULL ? 0 : d == ODD ? NO_PERMISSION : NOT_SUPPORTED; }

#ifdef REFUSES
int nvmlInit_v2(void) { return NOT_LOADED; }
#else
int nvmlInit_v2(void) { return 0; }
#endif
const char *nvmlErrorString(int result) { return result == NOT_LOADED ? "Not Loaded" : "Other"; }
int nvmlDeviceGetHandleByUUID(const char *uuid, long *d)
{
    *d = !strcmp(uuid, "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0") ? FULL
       : !strncmp(uuid, "MIG-a1", 6) ? INSTANCE : !strncmp(uuid, "GPU-a2", 6) ? ODD : 0;
    return *d ? 0 : NOT_FOUND;
}
int nvmlDeviceGetMemoryInfo(long d, u64 *words)
{
    memcpy(words, (u64[]){80ULL << 30, 77ULL << 30, 3ULL << 30}, 24);
    return d == ODD ? NO_PERMISSION : 0;
}
int nvmlDeviceGetUtilizationRates(long d, unsigned *rates)
{
    rates[0] = 37;
    rates[1] = 5;
    return answer(d);
}
int nvmlDeviceGetPowerUsage(long d, unsigned *mw) { *mw = d == ODD ? -1 : 123456; return d == 2; }
int nvmlDeviceGetTemperature(long d, int sensor, unsigned *c) { *c = 61; return sensor || d > 1; }
int nvmlDeviceGetClockInfo(long d, int clock, unsigned *mhz)
{
    *mhz = (unsigned[]){1980, 1, 2619}[clock];
    return answer(d);
}
int nvmlDeviceGetTotalEccErrors(long d, int uncorrected, int lifetime, u64 *count)
{
    *count = lifetime ? 999 : uncorrected ? 0 : 12;
    return answer(d);
}
#ifndef OLD
int nvmlDeviceGetTotalEnergyConsumption(long d, u64 *mj) { *mj = 5000000250; return answer(d); }
int nvmlDeviceGetMemoryInfo_v2(long d, u64 *words)
{
    if (*(unsigned *)words != 0x02000028)
        return WRONG_VERSION;
    memcpy(words + 1, (u64[]){80ULL << 30, 1ULL << 30, 77ULL << 30, 2ULL << 30}, 32);
    return d == ODD ? NO_PERMISSION : 0;
}
int nvmlDeviceGetFieldValues(long d, int count, unsigned *field)
{
    field[6] = 1;
    field[7] = field[0] == 82 && d != INSTANCE ? 0 : NOT_SUPPORTED;
    field[8] = d == ODD ? 0 : 70;
    field[9] = -1;
    return 0;
}
#endif
"""

EVERYTHING = {
    "utilization": 0.37, "memory used": 2 * GIB, "memory size": 80 * GIB, "power": 123.456,
    "energy": 5000000.25, "gpu temperature": 61, "memory temperature": 70, "gpu clock": 1980e6,
    "memory clock": 2619e6, "correctable": 12, "uncorrectable": 0,
}


@unittest.skipUnless(shutil.which("gcc"), "gcc is not installed")
class Nvml(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        build_cuda(cls.folder, capabilities=[9] * 4)

    def start(self, *flags, source=NVML):
        build_library(self.folder / "libnvidia-ml.so.1", source, *flags)
        daemon = CudaDaemon(LD_LIBRARY_PATH=str(self.folder))
        self.addCleanup(daemon.stop)
        return daemon

    def test_each_device_gets_its_own_readings_and_no_others(self):
        daemon = self.start()
        self.assertEqual(wait_until(daemon.readings, "readings"), EVERYTHING)
        self.assertEqual(daemon.readings(1), {"memory used": 2 * GIB, "memory size": 80 * GIB})
        self.assertEqual(daemon.readings(2), {})
        self.assertEqual(daemon.readings(3), {})
        self.assertIn('\nhw_power_watts{device="0",hw_id="a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0",'
                      r'hw_name="A \"card\"",pci_bdf="0001:3b:02.0",', daemon.scrape())
        libraries = (daemon.monitor() / "maps").read_text()
        self.assertIn("libnvidia-ml", libraries)
        self.assertNotIn("libcuda", libraries)

    def test_an_old_library_gives_what_it_has(self):
        expected = {**EVERYTHING, "memory used": 3 * GIB}
        del expected["energy"], expected["memory temperature"]
        self.assertEqual(wait_until(self.start("-DOLD").readings, "readings"), expected)

    def test_a_library_that_cannot_start_is_explained(self):
        for source, cause in ((NVML, "NVML does not start: Not Loaded"), ("", "has no nvml")):
            daemon = self.start("-DREFUSES", source=source)
            wait_until(lambda: "no readings from the cuda driver" in daemon.said(), "the warning")
            self.assertIn(cause, daemon.said())
            self.assertEqual(daemon.readings(), {})
            self.assertEqual(daemon.scrape().count("\nhw_gpu_info{"), 4)


if __name__ == "__main__":
    main()
