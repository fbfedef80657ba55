#!/usr/bin/env python3
"""Runs real CUDA programs through xpud: all the checks at once, and then the timings in turn."""

import argparse
import fnmatch
import os
import sys
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from checks import CHECKS
from rig import Rig, Skip
from timings import TIMINGS

START_S = time.monotonic()
outcomes = []


def note(outcome, work, text):
    outcomes.append(outcome)
    print(f"{time.monotonic() - START_S:4.0f} s  {outcome:7} {work.__name__}: {text}\n", end="",
          flush=True)


def attempt(work, rig, limit_s, step):
    """Returns whether the step ended well. Past the limit, it loses its programs and so fails."""
    timer = threading.Timer(limit_s, lambda: [program.signal(9) for program in rig.programs])
    timer.start()
    try:
        step()
        return True
    except Skip as reason:
        note("skipped", work, reason)
    except Exception:
        note("failed", work, traceback.format_exc(-2)[-3000:])
    finally:
        timer.cancel()
    return False


def run_check(check, options):
    rig = Rig()
    attempt(check, rig, options.limit, lambda: note("passed", check, check(rig, options)))
    rig.close()


def prepare(timing, options):
    rig = Rig()
    results = timing(rig, options)
    return rig, attempt(timing, rig, options.limit, lambda: next(results)) and results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="which to run, as in 'quota*'")
    parser.add_argument("--seconds", type=float, default=30, help="for which tenants compete")
    parser.add_argument("--suspensions", type=int, default=10)
    parser.add_argument("--limit", type=float, default=300, help="in seconds, for each")
    options = parser.parse_args()
    if not os.path.exists("/dev/nvidiactl"):
        print("skipped: this machine has no NVIDIA GPU\nresult: 0 passed, 0 failed, 1 skipped")
        return 0

    checks, timings = ([work for work in works if any(fnmatch.fnmatch(work.__name__, pattern)
                                                      for pattern in options.patterns)]
                       for works in (CHECKS, TIMINGS))
    with ThreadPoolExecutor(len(CHECKS) + len(TIMINGS)) as pool:
        running = pool.map(lambda check: run_check(check, options), checks)
        prepared = list(pool.map(lambda timing: prepare(timing, options), timings))
        list(running)
    for timing, (rig, results) in zip(timings, prepared):
        if results:
            attempt(timing, rig, options.limit, lambda: [
                note("passed" if holds else "missed", timing, text) for text, holds in results])
        rig.close()
    counts = Counter(outcomes)
    print(f"result: {counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} "
          f"skipped; {counts['missed']} missed their targets")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
