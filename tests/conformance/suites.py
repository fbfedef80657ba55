"""Other people's OpenCL tests and applications, as Debian has them: what to run and how to read it.

A program is one process with one log. Its log names one or more tests, each with an outcome.
"""

import ast
import fnmatch
import gzip
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

PASS, FAIL, SKIP, ABSENT = "pass", "fail", "skip", "absent"

# What xpud reports as absent, and PoCL has.
ABSENT_FEATURES = re.compile(r"fine-grain|out-of-order")

PIGLIT = Path("/usr/lib/x86_64-linux-gnu/piglit")
PYOPENCL = Path("/usr/share/doc/python-pyopencl-doc/examples")
APPLICATIONS = Path(__file__).resolve().with_name("applications")


@dataclass(frozen=True)
class Suite:
    name: str
    package: str
    programs: Callable[[], dict[str, list[str]]]  # their names and commands
    read: Callable[[str, str, bool], dict[str, str]]  # from a name, a log, and whether it exited 0
    share_needed: float  # of the tests that pass on the peer and need no absent feature
    is_application: bool = False  # so it must pass whatever the peer does, with kernels that ran


def skipped(reason):
    return ABSENT if ABSENT_FEATURES.search(reason) else SKIP


def tool_programs():
    names = ["clinfo", "clpeak"]
    return {name: [name] for name in names} if all(map(shutil.which, names)) else {}


def tool_read(name, log, succeeded):
    """Both go on after an error, and exit with 0."""
    if name == "clinfo":
        good = "Device Name" in log and not re.search(r"<\w+:\d+: .*error -?\d+>|<error", log)
    else:
        good = "Kernel launch latency" in log and not re.search(r"Tests skipped|Build Log", log)
    return {name: PASS if good and succeeded else FAIL}


def clblast_programs():
    paths = sorted(Path("/usr/bin").glob("clblast_test_*"))
    return {path.name.removeprefix("clblast_test_"): [str(path)] for path in paths}


def clblast_read(_name, log, _succeeded):
    """A test is a routine in one precision. CLBlast counts a failed build as skipped."""
    outcomes = {}
    for section in re.sub(r"\x1b\[\d+m", "", log).split("* Starting tests for the '")[1:]:
        totals = re.search(r"(\d+) test\(s\) passed\s+\d+ test\(s\) skipped\s+(\d+) test", section)
        build_failed = re.search(r"^   [:.o-]*\\(?! ->)", section, re.M)
        if "All tests skipped" in section:
            outcome = SKIP
        elif totals and totals[1] != "0" and totals[2] == "0" and not build_failed:
            outcome = PASS
        else:
            outcome = FAIL
        routine = section.split("'")[0]
        if outcomes.get(routine) != FAIL:
            outcomes[routine] = outcome
    return outcomes


def pyopencl_programs():
    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-v", "-rA", "--tb=short"]
    return {path.stem: [*pytest, path.name] for path in sorted(PYOPENCL.glob("test_*.py"))}


def pyopencl_read(_name, log, _succeeded):
    outcomes = {}
    lines = re.findall(r"^test_\w+\.py::(\w+(?:\[.*?\])?) ([A-Z]+)\b(.*)", log, re.M)
    for test, word, reason in lines:
        name = re.sub(r"<(context factory for <.*?>|pyopencl\.\w+ .*?)>-?", "", test)
        meanings = {"PASSED": PASS, "XPASS": PASS, "SKIPPED": skipped(reason), "XFAIL": SKIP}
        outcomes[name.removesuffix("[]")] = meanings.get(word, FAIL)
    return outcomes


def piglit_programs():
    """All of its list but the tests of sharing with OpenGL, which need a display."""
    if not PIGLIT.is_dir():
        return {}
    programs = {}
    with gzip.open(PIGLIT / "tests/cl.xml.gz") as listing:
        for test in ElementTree.parse(listing).getroot():
            options = {option.get("name"): ast.literal_eval(option.get("value")) for option in test}
            if "filename" in options:
                options["command"] = ["cl-program-tester", str(PIGLIT / options["filename"])]
            program, *arguments = options["command"]
            name = re.sub(r"[^\w+.-]+", "_", test.get("name").replace("@", "."))
            if not name.startswith("interop"):
                programs[name] = [str(PIGLIT / "bin" / program), *arguments]
    return programs


def piglit_read(name, log, succeeded):
    words = re.findall(r'^PIGLIT: \{"result": "(\w+)"', log, re.M)
    meanings = {"pass": PASS, "skip": skipped(name)}
    return {name: meanings.get(words[-1], FAIL) if words and succeeded else FAIL}


def application_programs(name):
    """The script fails to list its checks if it lacks a module."""
    script = [sys.executable, str(APPLICATIONS / f"check_{name}.py")]
    listing = subprocess.run(script, stdout=subprocess.PIPE, text=True).stdout
    return {check: [*script, check] for check in listing.split()}


def application_read(name, log, succeeded):
    return {name: FAIL if not succeeded else SKIP if re.search("^skipped: ", log, re.M) else PASS}


def application(name, package):
    return Suite(name, package, partial(application_programs, name), application_read, 1, True)


def missing_kernels(log):
    """Those that a check needs, and that its profile lacks or shows as failed."""
    needed = re.search(r"^needs kernels: (.+)", log, re.M)
    profile = re.split(r"^KERNEL +COUNT +FAILED .*", log, flags=re.M)[1:]
    ran = re.findall(r"^(\w+) +[1-9][\d,]* +0 ", "".join(profile), re.M)
    patterns = needed[1].split() if needed else ["*"]
    return [pattern for pattern in patterns if not fnmatch.filter(ran, pattern)]


SUITES = [
    Suite("tools", "clinfo and clpeak", tool_programs, tool_read, 1),
    Suite("pyopencl", "python-pyopencl-doc", pyopencl_programs, pyopencl_read, 1),
    Suite("clblast", "clblast-tests", clblast_programs, clblast_read, 1),
    Suite("piglit", "piglit", piglit_programs, piglit_read, 0.95),
    application("clfft", "python3-gpyfft"),
    application("darktable", "darktable"),
    application("ffmpeg", "ffmpeg"),
    application("hashcat", "hashcat"),
    application("opencv", "python3-opencv"),
    application("openmm", "python3-simtk"),
    application("viennacl", "libviennacl-dev"),
]
