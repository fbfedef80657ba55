"""What the tests in Python share: a private daemon, a folder for each test, and the result line."""

import functools
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PREFIX = Path(__file__).resolve().parents[2]
XPUCTL = PREFIX / "bin/xpuctl"
KERNELS = PREFIX / "tests/kernels"
ARRAYS = KERNELS / "arrays.xpb"
BASIC = KERNELS / "basic.xpb"
LIBCLC = "nvptx64--.bc"
DEVICE = os.environ.get("XPUD_TEST_DEVICE", "cpu")
DEADLINE_S = 120 * float(os.environ.get("CK_TIMEOUT_MULTIPLIER", 1))  # as for the Check suites

DONE, FAILED, USAGE, UNREACHABLE = range(4)


def wait_until(condition, what):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return value


def llvm_tool(name):
    """Returns Debian's name for that program of the LLVM that xpud was built with."""
    return f"{name}-{(PREFIX / 'tests/llvm-version').read_text().strip()}"


def find_tool(name):
    """Finds a tool in the folders that xpud searches, or returns None."""
    folders = os.environ.get("XPUD_TOOL_PATH")
    if folders is None:
        folders = f"{PREFIX}/libexec/xpud/tools:{os.environ.get('PATH', '')}:/usr/bin:/usr/lib/clc"
    return shutil.which(name, os.R_OK if name == LIBCLC else os.X_OK, folders)


def tools_without_clang():
    """Makes a folder for XPUD_TOOL_PATH, with only what the CPU device needs to run a bundle."""
    folder = Path.cwd() / "tools"
    folder.mkdir()
    for tool in (llvm_tool("llvm-spirv"), "ld", LIBCLC):
        if path := find_tool(tool):
            (folder / tool).symlink_to(path)
    return str(folder)


def needs_compiler(test):
    """Asks for the tools and not for a build, so that a broken compiler is no reason to skip."""
    present = find_tool(llvm_tool("clang")) and find_tool(llvm_tool("llvm-spirv"))
    return unittest.skipUnless(present, "no OpenCL C compiler is installed")(test)


class Daemon:
    def __init__(self, warm=False, drivers=None, metrics=False, config=None, **environment):
        """Starts a daemon. With `warm`, it shares the runner's cache of compiled kernels."""
        # Under /tmp, because a socket's path has to fit in 108 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="xpud-test-", dir="/tmp"))
        self.socket = self.folder / "xpud.sock"
        self.state = self.folder / "state"
        self.log = self.folder / "log"
        if warm and "XPUD_TEST_CACHE" in os.environ:
            self.state.mkdir(mode=0o700)
            (self.state / "cache").symlink_to(os.environ["XPUD_TEST_CACHE"])
        command = [PREFIX / "bin/xpud", "--socket", self.socket, "--state-dir", self.state,
                   "--metrics", "127.0.0.1:0" if metrics else "off"]
        if drivers or DEVICE == "cpu":
            command += ["--drivers", drivers or "cpu"]
        if not config:  # an empty one keeps the machine's own from being read
            config = self.folder / "empty.conf"
            config.touch()
        command += ["--config", config]
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log,
                                            env={**os.environ, **environment})
        try:
            wait_until(self.is_listening, "the daemon to listen")
        except BaseException:
            self.kill()
            raise

    def said(self):
        return self.log.read_text(errors="replace")

    def is_listening(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the daemon ended:\n{self.said()}")
        return "listening on" in self.said()

    def metrics_address(self):
        return re.search(r"http://(127\.0\.0\.1:\d+)", self.said())[1]

    def kill(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def stop(self):
        self.process.terminate()
        try:
            if self.process.wait(DEADLINE_S) != 0:
                raise RuntimeError(f"the daemon exited with {self.process.returncode}:\n"
                                   f"{self.said()}")
        finally:
            self.kill()


@functools.cache
def shared_daemon():
    daemon = Daemon(warm=True)
    unittest.addModuleCleanup(daemon.stop)
    return daemon


def snapshot():
    """Every name under the working folder, with its mode and content."""
    return {path: (path.lstat().st_mode, path.read_bytes() if path.is_file() else None)
            for path in Path().rglob("*")}


def limit_file_size(size_bytes):
    """Returns a preexec_fn that limits the size of the files that a child writes."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def read_page(name):
    """A page of the manual, by its path in the checkout."""
    return (PREFIX / "tests" / name).read_text(encoding="utf-8")


def code_blocks(page, language):
    """The text of a page's fenced blocks in that language, where "" is none."""
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page, re.S | re.M)
    return [text for kind, text in found if kind == language]


def run_words(module, kernel, *words):
    return ["run", module, kernel, "--device", DEVICE, *words]


class Case(unittest.TestCase):
    """Each test runs in an empty folder of its own."""

    def setUp(self):
        self.daemon = shared_daemon()
        folder = self.enterContext(tempfile.TemporaryDirectory(prefix="xpud-test-", dir="/tmp"))
        os.chdir(folder)
        self.addCleanup(os.chdir, "/")

    def use_daemon(self, killed=False, **options):
        """Gives the test a daemon of its own. Unless it is to be `killed`, it must stop cleanly."""
        self.daemon = Daemon(**options)
        self.addCleanup(self.daemon.kill if killed else self.daemon.stop)

    def environment(self, **variables):
        return {**os.environ, "XPUD_SOCKET": str(self.daemon.socket), **variables}

    def start(self, *words, program=XPUCTL, **popen):
        """Starts xpuctl, with the test's daemon named in its environment."""
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8",
                 "env": self.environment(), **popen}
        process = self.enterContext(subprocess.Popen([program, *map(str, words)], **popen))
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=DONE):
        """Waits for a process, checks its exit status, and returns its output and errors."""
        output, errors = process.communicate(timeout=DEADLINE_S)
        self.assertEqual(process.returncode, status, f"{process.args}\n{errors}")
        # A sanitizer exits with the status of a refusal.
        self.assertNotRegex(errors, "Sanitizer|runtime error:")
        return output, errors

    def xpuctl(self, *words, **popen):
        return self.finish(self.start(*words, **popen))[0]

    def json(self, *words):
        return json.loads(self.xpuctl("--json", *words))

    def launch(self, module, kernel, *words):
        return self.json(*run_words(module, kernel, *words))

    def assert_refused(self, words, *causes, status=FAILED, **popen):
        """xpuctl names the causes, prints no result and changes no file; the daemon lives on."""
        before = snapshot()
        output, errors = self.finish(self.start(*words, **popen), status)
        for cause in ("xpuctl: ", *causes):
            self.assertIn(cause, errors)
        self.assertFalse(output)
        self.assertEqual(snapshot(), before)
        self.assertEqual(self.json("status")["pid"], self.daemon.process.pid)
        return errors


def main():
    result = unittest.main(exit=False).result
    broken = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    passed = max(result.testsRun - len(broken) - len(result.skipped), 0)
    print(f"result: {passed} passed, {len(broken)} failed, {len(result.skipped)} skipped")
    sys.exit(1 if broken else 0)
