#!/usr/bin/python3
"""The daemon knows a script by its name, however it was started, and learns no other argument."""

import json
import os
import sys
from pathlib import Path

from harness.xpuctl import PREFIX, XPUCTL, Case, main

SCRIPT = f"""
import ctypes, subprocess
connection = ctypes.c_void_p()
library = ctypes.CDLL({str(PREFIX / "lib/libxpud.so")!r})
assert library.xpud_connect(None, ctypes.byref(connection)) == 0
subprocess.run([{str(XPUCTL)!r}, "clients", "--json"], check=True)
"""


class Scripts(Case):
    def test_a_script_is_known_by_its_name(self):
        os.symlink(sys.executable, "unheard-of")
        for name, interpreter in [("train.py", f"/usr/bin/env {sys.executable}"),
                                  ("job", f"{Path.cwd()}/unheard-of -W ignore")]:
            Path(name).write_text(f"#!{interpreter}{SCRIPT}")
            Path(name).chmod(0o755)
        for words, name in [
            ([sys.executable, "-u", "-X", "secret", "train.py"], "train.py"),
            ([sys.executable, "-Bm", "train"], "train"),
            (["./train.py"], "train.py"),
            (["./job"], "job"),
            ([sys.executable, "-c", SCRIPT], Path(sys.executable).name),
        ]:
            with self.subTest(name):
                process = self.start(*words[1:], "secret", program=words[0])
                clients = json.loads(self.finish(process)[0])
                self.assertEqual([row["program"] for row in clients if row["pid"] == process.pid],
                                 [name])


if __name__ == "__main__":
    main()
