"""Runs other people's OpenCL tests through xpud. It runs from its copy in BUILD/tests/conformance.

Every test that passes on PoCL must pass through xpud, unless it is skipped for a feature that xpud
reports as absent; of piglit's, 95% must. Logs stay in RESULTS/PLATFORM/SUITE. PoCL's are reused.
"""

import argparse
import fnmatch
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platforms
from suites import ABSENT, FAIL, PASS, SKIP, SUITES

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="SUITE/PROGRAM",
                        help="which to run, as in 'clblast/*'")
    parser.add_argument("--but", nargs="+", default=[], metavar="SUITE/PROGRAM",
                        help="which of those to leave out")
    parser.add_argument("--results", type=Path, default=HERE.parents[1] / "conformance")
    parser.add_argument("--only", choices=["pocl", "xpud"],
                        help="run on one platform; with xpud, no test may fail")
    parser.add_argument("--resume", action="store_true",
                        help="keep xpud's logs, except of programs that fell short")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    return parser.parse_args()


def matches(name, patterns):
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def select(patterns, exceptions):
    """Returns (suite, program, command) for each program that a pattern matches."""
    known = {}
    for suite in SUITES:
        if not (programs := suite.programs()):
            sys.exit(f"{suite.name} is not installed: Debian's package is {suite.package}")
        known |= {f"{suite.name}/{program}": (suite, program, command)
                  for program, command in programs.items()}
    for pattern in patterns + exceptions:
        if not fnmatch.filter(known, pattern):
            sys.exit(f"no program matches {pattern}")
    return [known[name] for name in known
            if matches(name, patterns) and not matches(name, exceptions)]


def losses(program, ours, theirs):
    """The tests that should have passed, with what they did. With no `theirs`, that is all."""
    if theirs is None:
        failed = {test: FAIL for test in ours if ours[test] == FAIL}
        return failed if PASS in ours.values() else {program: "no test passed"}
    return {test: ours.get(test, "not run") for test in theirs
            if theirs[test] == PASS and ours.get(test) not in (PASS, ABSENT)}


def run_all(platform, selection, jobs):
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda entry: platform.run(*entry), selection))


def describe(outcomes):
    words = [word for program in outcomes for word in program.values()]
    skipped = words.count(SKIP) + words.count(ABSENT)
    return f"{words.count(PASS)} passed, {words.count(FAIL)} failed, {skipped} skipped"


def report(suite, programs, xpud, pocl):
    """Whether the suite passes."""
    ours = [xpud.outcomes(suite, program) for program in programs]
    theirs = [pocl and pocl.outcomes(suite, program) for program in programs]
    print(f"{suite.name}: xpud {describe(ours)}" + (f"; PoCL {describe(theirs)}" if pocl else ""))
    lost = 0
    for program, our, their in zip(programs, ours, theirs):
        for test, outcome in losses(program, our, their).items():
            print(f"    {test}: {outcome}; see {xpud.log_path(suite, program)}")
            lost += 1
    if not pocl:
        return lost == 0
    shared = sum(our.get(test) == their[test] == PASS
                 for our, their in zip(ours, theirs) for test in their)
    print(f"    of those that pass on PoCL and need no absent feature: {shared} of {shared + lost}")
    if shared + lost == 0:
        print(f"    so nothing was compared; see {pocl.folder / suite.name}")
        return False
    return shared >= suite.share_needed * (shared + lost)


def run_on_xpud(arguments, selection, pocl):
    from harness.xpuctl import DEVICE, PREFIX, Daemon

    def is_settled(suite, program, _command):
        ours = xpud.outcomes(suite, program)
        theirs = pocl and pocl.outcomes(suite, program)
        return ours is not None and not losses(program, ours, theirs)

    daemon = Daemon(warm=True)
    try:
        xpud = platforms.xpud(arguments.results, PREFIX, daemon.socket, DEVICE)
        wanted = [entry for entry in selection if not (arguments.resume and is_settled(*entry))]
        run_all(xpud, wanted, arguments.jobs)
    finally:
        daemon.stop()
    return xpud


def main():
    arguments = parse_arguments()
    arguments.results = arguments.results.resolve()
    selection = select(arguments.patterns, arguments.but)
    pocl = None if arguments.only == "xpud" else platforms.pocl(arguments.results)
    if pocl:
        missing = [entry for entry in selection if pocl.outcomes(*entry[:2]) is None]
        run_all(pocl, missing, arguments.jobs)
    if arguments.only == "pocl":
        return 0
    xpud = run_on_xpud(arguments, selection, pocl)
    verdicts = [report(suite, programs, xpud, pocl) for suite in SUITES
                if (programs := [program for of, program, _ in selection if of is suite])]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
