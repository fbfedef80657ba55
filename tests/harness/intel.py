"""Intel's real driver, in the mode that needs no GPU. It compiles, but runs no kernel."""

import ctypes.util
import unittest
from pathlib import Path

SETTINGS = {
    "SetCommandStreamReceiver": "1", "AUBDumpCaptureFileName": "/dev/null",
    "ProductFamilyOverride": "acm-g10", "HardwareInfoOverride": "2x4x16",
}

needs_intels_driver = unittest.skipUnless(ctypes.util.find_library("ze_intel_gpu"),
                                          "Intel's driver is not installed")


def use_an_arc_with_no_hardware(case):
    """The driver reads those variables only because xpud sets NEOReadDebugKeys."""
    config = Path("xpud.conf").resolve()
    config.write_text(f"[daemon]\nenvironment = {', '.join(SETTINGS)}\n")
    case.use_daemon(drivers="level_zero", config=config, **SETTINGS)
