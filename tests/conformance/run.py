"""Runs other people's OpenCL programs through xpud, from its copy in BUILD/tests/conformance.

Every test that passes on the peer must pass through xpud, unless it is skipped for a feature that
xpud reports as absent; of piglit's, 95% must. No check of an application may fail, whatever the
peer does. Logs stay in RESULTS/PLATFORM/SUITE, and the peer's are reused.
"""

import argparse
import fnmatch
import os
import statistics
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
    parser.add_argument("--device", default=os.environ.get("XPUD_TEST_DEVICE", "cpu"),
                        help="xpud's device; any but cpu gives applications larger inputs")
    parser.add_argument("--peer", choices=platforms.PEERS, default="pocl",
                        help="the platform to compare with")
    parser.add_argument("--only", choices=["peer", "xpud"],
                        help="run on one platform; with xpud, no test may fail")
    parser.add_argument("--resume", action="store_true",
                        help="keep xpud's logs, except of programs that fell short")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(),
                        help="how many programs run at once; give 1 to compare times")
    return parser.parse_args()


def matches(name, patterns):
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def select(patterns, exceptions):
    """Returns (suite, program, command) for each program that a pattern matches."""
    known = {}
    for suite in SUITES:
        if not matches(suite.name, [pattern.split("/")[0] for pattern in patterns + exceptions]):
            continue
        if not (programs := suite.programs()):
            sys.exit(f"{suite.name} is not installed: Debian's package is {suite.package}")
        known |= {f"{suite.name}/{program}": (suite, program, command)
                  for program, command in programs.items()}
    for pattern in patterns + exceptions:
        if not fnmatch.filter(known, pattern):
            sys.exit(f"no program matches {pattern}")
    return [known[name] for name in known
            if matches(name, patterns) and not matches(name, exceptions)]


def losses(suite, program, ours, theirs):
    """The tests that should have passed, with what they did. With no `theirs`, that is all."""
    if suite.is_application:
        return {program: FAIL} if ours[program] == FAIL else {}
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


def report_times(suite, programs, xpud, peer):
    speeds = []
    for program in programs:
        ours, theirs = xpud.warm_seconds(suite, program), peer.warm_seconds(suite, program)
        if ours and theirs:
            speeds.append(theirs / ours)
            print(f"    {program:20} warm: xpud {ours * 1e3:9.4g} ms, {peer.name}",
                  f"{theirs * 1e3:9.4g} ms, speed {speeds[-1]:5.2f}")
    if speeds:
        print(f"    geometric mean of the speeds: {statistics.geometric_mean(speeds):.2f}")


def report(suite, programs, xpud, peer):
    """Whether the suite passes."""
    ours = [xpud.outcomes(suite, program) for program in programs]
    theirs = [peer and peer.outcomes(suite, program) for program in programs]
    beside = f"; {peer.name} {describe(theirs)}" if peer else ""
    print(f"{suite.name}: xpud {describe(ours)}{beside}")
    lost = 0
    for program, our, their in zip(programs, ours, theirs):
        for test, outcome in losses(suite, program, our, their).items():
            print(f"    {test}: {outcome}; see {xpud.log_path(suite, program)}")
            lost += 1
    if peer and suite.is_application:
        report_times(suite, programs, xpud, peer)
    if not peer or suite.is_application:
        return lost == 0
    shared = sum(our.get(test) == their[test] == PASS
                 for our, their in zip(ours, theirs) for test in their)
    print(f"    of those that pass on {peer.name} and need no absent feature:",
          f"{shared} of {shared + lost}")
    if shared + lost == 0:
        print(f"    so nothing was compared; see {peer.folder / suite.name}")
        return False
    return shared >= suite.share_needed * (shared + lost)


def run_on_xpud(arguments, selection, peer):
    from harness.xpuctl import DEVICE, PREFIX, Daemon

    def is_settled(suite, program, _command):
        ours = xpud.outcomes(suite, program)
        theirs = peer and peer.outcomes(suite, program)
        return ours is not None and not losses(suite, program, ours, theirs)

    daemon = Daemon(warm=True)
    try:
        xpud = platforms.Xpud(arguments.results, PREFIX, daemon.socket, DEVICE, peer)
        wanted = [entry for entry in selection if not (arguments.resume and is_settled(*entry))]
        run_all(xpud, wanted, arguments.jobs)
    finally:
        daemon.stop()
    return xpud


def main():
    arguments = parse_arguments()
    arguments.results = arguments.results.resolve()
    os.environ["XPUD_TEST_DEVICE"] = arguments.device  # for the harness and the checks
    selection = select(arguments.patterns, arguments.but)
    peer = None if arguments.only == "xpud" else platforms.peer(arguments.results, arguments.peer)
    if peer:
        missing = [entry for entry in selection if peer.outcomes(*entry[:2]) is None]
        run_all(peer, missing, arguments.jobs)
    if arguments.only == "peer":
        return 0
    xpud = run_on_xpud(arguments, selection, peer)
    verdicts = [report(suite, programs, xpud, peer) for suite in SUITES
                if (programs := [program for of, program, _ in selection if of is suite])]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
