"""Which devices the Level Zero driver lists, on a host with a CPU and two simulated cards."""

import json
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from harness.simulated_cuda import build_cuda
from harness.xpuctl import PREFIX, Case, main

# Prints the vendor and the UUID's first byte of each driver handle's devices.
LIST_DEVICES = """
import ctypes, json, struct
loader = ctypes.CDLL("libze_loader.so.1")
def handles(function, *parent):
    count, found = ctypes.c_uint32(8), (ctypes.c_void_p * 8)()
    assert function(*parent, ctypes.byref(count), found) == 0
    return [ctypes.c_void_p(handle) for handle in found[:count.value]]
def describe(device):
    properties = ctypes.create_string_buffer(1024)
    assert loader.zeDeviceGetProperties(device, properties) == 0
    return [struct.unpack_from("I", properties, 20)[0], properties.raw[96]]
drivers = handles(loader.zeDriverGet) if loader.zeInit(0) == 0 else []
print(json.dumps([[describe(device) for device in handles(loader.zeDeviceGet, driver)]
                  for driver in drivers]))
"""
NVIDIA = 0x10de


@unittest.skipUnless(shutil.which("gcc"), "gcc is not installed")
class Listing(Case):
    def setUp(self):
        super().setUp()
        libraries = Path.cwd() / "libraries"
        libraries.mkdir()
        build_cuda(libraries, capabilities=(9, 9))
        self.use_daemon(drivers="cuda,cpu", LD_LIBRARY_PATH=str(libraries))

    def listed(self, selector):
        environment = {**os.environ, "XPUD_SOCKET": str(self.daemon.socket),
                       "XPUD_DEVICE": selector,
                       "ZE_ENABLE_ALT_DRIVERS": str(PREFIX / "lib/libze_xpud.so.1"),
                       "LD_LIBRARY_PATH": f"{os.environ.get('LD_LIBRARY_PATH', '')}:{PREFIX}/lib"}
        return json.loads(subprocess.run([sys.executable, "-c", LIST_DEVICES], env=environment,
                                         check=True, stdout=subprocess.PIPE).stdout)

    def test_each_gpu_has_a_driver_handle_and_the_cpu_is_left_out(self):
        self.assertEqual(self.listed(""), [[[NVIDIA, 0xa0]], [[NVIDIA, 0xa1]]])

    def test_a_selector_leaves_one_device(self):
        self.assertEqual(self.listed("a1a1a1a1"), [[[NVIDIA, 0xa1]]])
        self.assertEqual(self.listed("cpu"), [[[0, 0xc9]]])

    def test_a_selector_that_matches_nothing_leaves_no_driver(self):
        self.assertEqual(self.listed("9"), [])


if __name__ == "__main__":
    main()
