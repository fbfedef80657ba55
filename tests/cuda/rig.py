"""Runs the programs of programs.py and runtime.cu, directly or through a private daemon."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from harness.xpuctl import XPUCTL, Daemon

HERE = Path(__file__).parent.absolute()
SYCL = HERE.parent / "sycl"
MIB = 1 << 20
HEAVY, LIGHT = 54321, 54322  # users whose tenants have the weights 3 and 1
WEIGHTS = f"[tenant heavy]\nusers = {HEAVY}\nweight = 3\n[tenant light]\nusers = {LIGHT}\n"

scratch = tempfile.TemporaryDirectory(prefix="xpud-cuda-", dir="/tmp")
os.chmod(scratch.name, 0o755)


class Skip(Exception):
    pass


def python(name, package="torch"):
    if not importlib.util.find_spec(package):
        raise Skip(f"{package} is not installed")
    return [sys.executable, HERE / "programs.py", name]


def runtime(name, default_stream="legacy", locks={}):
    if not shutil.which("nvcc"):
        raise Skip("nvcc is not installed")
    program = Path(scratch.name, default_stream)
    with locks.setdefault(default_stream, threading.Lock()):
        if not program.exists():
            subprocess.run(["nvcc", "-O2", "-arch=native", f"--default-stream={default_stream}",
                            HERE / "runtime.cu", "-lcuda", "-o", program], check=True)
    return [program, name]


def sycl_load():
    if not (SYCL / "load").exists():
        raise Skip("the SYCL programs are not built")
    libraries = f"{SYCL}/tools/loader/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"
    return ["env", f"LD_LIBRARY_PATH={libraries}", SYCL / "load"]


class Program:
    def __init__(self, words, user=None, **variables):
        """Each has a home of its own, so that no compiled kernel comes from another's cache."""
        self.home = Path(tempfile.mkdtemp(dir=scratch.name))
        self.home.chmod(0o777)
        self.log = self.home / "errors"
        folders = {name: str(self.home) for name in ("HOME", "TORCHINDUCTOR_CACHE_DIR")}
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                list(map(str, words)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
                text=True, bufsize=1, cwd=self.home, user=user, group=user, process_group=0,
                env={**os.environ, "OMP_NUM_THREADS": "1", "USER": "tester", **folders,
                     **variables})

    def errors(self):
        return self.log.read_text(errors="replace")

    def tell(self, *words):
        print(*words, file=self.process.stdin)

    def read(self):
        line = self.process.stdout.readline()
        assert line, f"{self.process.args} ended:\n{self.errors()[-2000:]}"
        return line.strip()

    def finish(self):
        output = self.process.communicate()[0]
        assert self.process.returncode == 0, f"{self.process.args}:\n{self.errors()[-2000:]}"
        return output

    def signal(self, number):
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)


class Rig:
    """One check's daemon and programs, which all end with it."""

    def __init__(self):
        self.daemon = None
        self.programs = []

    def start_daemon(self, config=""):
        if config == WEIGHTS and os.geteuid() != 0:
            raise Skip("only root can act as two tenants")
        with tempfile.NamedTemporaryFile("w", dir=scratch.name, delete=False) as file:
            file.write(f"[access]\nusers = *\n{config}")
        self.daemon = Daemon(drivers="cuda", config=file.name)
        self.daemon.folder.chmod(0o755)
        if config == WEIGHTS and not self.json("status")["sandboxed"]:
            raise Skip("with no sandbox, the daemon serves no other user")

    def direct(self, words, **options):
        self.programs.append(Program(words, **options))
        return self.programs[-1]

    def through(self, words, *exec_options, **options):
        return self.direct([XPUCTL, "--socket", self.daemon.socket, "exec", *exec_options, "--",
                            *words], **options)

    def xpuctl(self, *words):
        return subprocess.run([XPUCTL, "--socket", self.daemon.socket, *words],
                              capture_output=True, text=True)

    def json(self, *words):
        done = self.xpuctl("--json", *words)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def charged_bytes(self):
        return sum(row["memory_bytes"] for row in self.json("status")["tenants"])

    def close(self):
        for program in self.programs:
            program.signal(9)
            program.process.wait()
        if self.daemon:
            self.daemon.stop()
