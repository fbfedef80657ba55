"""Runs a suite's program on xpud or on another OpenCL platform, the peer, and keeps its log."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from suites import FAIL, PASS, PYOPENCL, missing_kernels

LIMIT_S = 3600

# Each one's library, and a word of its platform's name.
PEERS = {"pocl": ("libpocl.so.2", "portable"), "nvidia": ("libnvidia-opencl.so.1", "nvidia")}


class Platform:
    def __init__(self, name, results, **environment):
        self.name = name
        self.folder = results / name
        self.environment = {**os.environ, "COLUMNS": "400", **environment}

    def log_path(self, suite, program):
        return self.folder / suite.name / f"{program}.log"

    def result_path(self, suite, program):
        return self.log_path(suite, program).with_suffix(".npy")

    def wrap(self, _suite, _program, command):
        """Returns what runs the command on this platform."""
        return command

    def objection(self, _suite, _log):
        """Why a program has failed although it exited with 0, if it has."""
        return None

    def run(self, suite, program, command):
        """The log appears only once it is whole."""
        path = self.log_path(suite, program)
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder, open(unfinished, "wb", buffering=0) as log:
            if suite.name == "pyopencl":  # its tests write beside themselves
                shutil.copytree(PYOPENCL, folder, dirs_exist_ok=True)
            environment = {**self.environment, "XDG_CACHE_HOME": f"{folder}/cache",
                           "CHECK_RESULT": str(self.result_path(suite, program))}
            command = ["timeout", str(LIMIT_S), *self.wrap(suite, program, command)]
            status = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                                    stdout=log, stderr=log).returncode
            objection = self.objection(suite, unfinished.read_text(errors="replace"))
            if status == 0 and objection:
                log.write(f"\n{objection}".encode())
                status = 1
            seconds = time.monotonic() - started
            log.write(f"\nexit status: {status} after {seconds:.0f} s\n".encode())
        unfinished.rename(path)

    def outcomes(self, suite, program):
        """None if the program has not run."""
        path = self.log_path(suite, program)
        if not path.exists():
            return None
        log = path.read_text(errors="replace")
        succeeded = bool(re.search(r"^exit status: 0 .*\n\Z", log, re.M))
        outcomes = suite.read(program, log, succeeded)
        if not succeeded and FAIL not in outcomes.values():  # it crashed, or ran out of time
            outcomes[program] = FAIL
        return outcomes

    def warm_seconds(self, suite, program):
        """None unless the program passed, and timed itself."""
        log = self.log_path(suite, program).read_text(errors="replace")
        found = re.search(r"^warm: (\S+) s\n.*^exit status: 0 ", log, re.M | re.S)
        return found and float(found[1])


def peer(results, name):
    """Every loader takes a folder of vendors, and only some take a library."""
    library, in_platform_name = PEERS[name]
    vendors = results / name / "vendors"
    vendors.mkdir(parents=True, exist_ok=True)
    (vendors / f"{name}.icd").write_text(f"{library}\n")
    return Platform(name, results, OCL_ICD_VENDORS=f"{vendors}/", OCL_ICD_FILENAMES="",
                    PYOPENCL_TEST=in_platform_name, CHECK_TIMED="1",
                    POCL_CACHE_DIR=os.environ.get("POCL_CACHE_DIR", f"{results}/pocl/cache"))


class Xpud(Platform):
    def __init__(self, results, build, socket, device, peer):
        super().__init__("xpud", results, PYOPENCL_TEST="xpud", CHECK_TIMED="1" if peer else "0")
        self.exec = [Path(build) / "bin/xpuctl", "--socket", socket, "exec", "--device", device]
        self.peer = peer

    def wrap(self, suite, program, command):
        if not suite.is_application:
            return [*self.exec, "--", *command]
        passed = self.peer and self.peer.outcomes(suite, program) == {program: PASS}
        theirs = self.peer.result_path(suite, program) if passed else ""
        return ["env", f"CHECK_PEER_RESULT={theirs}", *self.exec, "--profile", "--", *command]

    def objection(self, suite, log):
        missing = suite.is_application and missing_kernels(log)
        return missing and f"the history lacks these kernels: {' '.join(missing)}"
