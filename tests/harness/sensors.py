"""What the tests of NVIDIA's readings share: a daemon with only that driver, and its metrics."""

import http.client
from pathlib import Path

from harness.xpuctl import Daemon

# Each reading's metric, and the label that picks its part.
READINGS = {
    "utilization": ("hw_gpu_utilization_ratio", 'hw_gpu_task="all"'),
    "memory used": ("hw_memory_usage_bytes", 'hw_memory_location="device"'),
    "memory size": ("hw_memory_size_bytes", 'hw_memory_location="device"'),
    "power": ("hw_power_watts", 'hw_sensor_location="card"'),
    "energy": ("hw_energy_joules_total", 'hw_sensor_location="card"'),
    "gpu temperature": ("hw_temperature_celsius", 'hw_sensor_location="gpu"'),
    "memory temperature": ("hw_temperature_celsius", 'hw_sensor_location="memory"'),
    "gpu clock": ("hw_frequency_hertz", 'hw_frequency_domain="gpu"'),
    "memory clock": ("hw_frequency_hertz", 'hw_frequency_domain="memory"'),
    "correctable": ("hw_errors_total", 'error_type="correctable"'),
    "uncorrectable": ("hw_errors_total", 'error_type="uncorrectable"'),
}


class CudaDaemon(Daemon):
    def __init__(self, **environment):
        super().__init__(drivers="cuda", metrics=True, **environment)

    def scrape(self):
        connection = http.client.HTTPConnection(self.metrics_address())
        try:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    def readings(self, device=0):
        """Those that are present, by their names in READINGS."""
        lines = [line for line in self.scrape().splitlines() if f'{{device="{device}",' in line]
        return {name: float(line.rsplit(" ", 1)[1])
                for name, (metric, label) in READINGS.items()
                for line in lines if line.startswith(metric + "{") and label in line}

    def monitor(self):
        """The /proc folder of its monitor, or None."""
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                name, _, rest = (folder / "stat").read_text(errors="replace").rpartition(")")
            except OSError:
                continue
            if name.endswith("(xpud-monitor") and int(rest.split()[1]) == self.process.pid:
                return folder
        return None
