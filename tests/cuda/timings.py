"""
Measurements, each beside its baseline. A measurement is a generator: it starts its programs and
yields, and goes on when it has the GPU to itself. It then yields each result, and whether that is
within the target.
"""

import signal
import statistics
import time

from rig import HEAVY, LIGHT, WEIGHTS, python, runtime, sycl_load

BASELINE_S = 2


def await_ready(*programs):
    for program in programs:
        assert program.read() == "ready"


def rates(programs, seconds, model="large", warming_s=0.2):
    start_s = time.monotonic() + warming_s
    for program in programs:
        program.tell(model, start_s, start_s + seconds)
    return [float(program.read()) for program in programs]


def take_turns(sides, rounds, measure):
    """Each side has several processes, since two copies of a program differ by a few percent."""
    results = [[], []]
    for _ in range(rounds):
        for pair in zip(*sides):
            for program, values in zip(pair, results):
                values.append(measure(program))
    return map(statistics.median, results)


def launch_cost(rig, options):
    rig.start_daemon()
    sides = [[start(runtime("launches")) for _ in range(3)] for start in (rig.direct, rig.through)]
    await_ready(*sides[0], *sides[1])
    yield
    direct, through = take_turns(sides, 4, lambda program: program.tell() or float(program.read()))
    yield f"a launch: {through:.2f} us, and {direct:.2f} without xpud", through - direct <= 0.5


def step_cost(rig, options):
    rig.start_daemon()
    sides = [[start(python("steps")) for _ in range(3)] for start in (rig.direct, rig.through)]
    await_ready(*sides[0], *sides[1])
    yield
    for model, rounds, seconds in (("small", 8, 0.1), ("large", 1, 0.3)):
        direct, through = take_turns(
            sides, rounds, lambda program: 1e3 / rates([program], seconds, model, 0.02)[0])
        yield (f"a step of the {model} model: {through:.3f} ms, and {direct:.3f} without xpud",
               through <= 1.02 * direct)


def compare_shares(alone, without_turns, with_turns):
    """Each rate counts as a part of what its program does alone."""
    heavy, light = (rate / most for rate, most in zip(with_turns, alone))
    joint = sum(rate / most for rate, most in zip(without_turns, alone))
    return (f"{heavy / light:.2f} to 1, with {(heavy + light) / joint:.3f} of their joint "
            f"throughput without turns, and {heavy + light:.3f} of one alone",
            2.7 <= heavy / light <= 3.3 and heavy + light >= 0.9 * joint)


def longest_gap_ms(holder, prober, act):
    """The holder gets the signal `act`, or with None runs out of work. Gaps count from then."""
    act_s = time.monotonic() + 0.15
    holder.tell("large", 0, act_s + (0.3 if act else 0))
    prober.tell(act_s, act_s + 0.3)
    time.sleep(act_s - time.monotonic())
    if act:
        holder.signal(act)
    gap_ms = 1e3 * float(prober.read())
    if act != signal.SIGKILL:
        holder.signal(signal.SIGCONT)
        holder.read()
    return gap_ms


def weights(rig, options):
    rig.start_daemon(WEIGHTS)
    direct = [rig.direct(python("steps")) for _ in range(2)]
    heavy, light = (rig.through(python("steps"), user=user) for user in (HEAVY, LIGHT))
    prober, direct_prober = rig.through(runtime("gaps"), user=LIGHT), rig.direct(runtime("gaps"))
    await_ready(*direct, heavy, light, prober, direct_prober)
    yield
    alone = rates(direct[:1], BASELINE_S / 2) * 2
    without_turns = rates(direct, BASELINE_S)
    text, holds = compare_shares(alone, without_turns, rates([heavy, light], options.seconds))
    yield f"two PyTorch jobs: {text}", holds
    for state, act in (("idle", None), ("stopped", signal.SIGSTOP)):
        gap_ms = max(longest_gap_ms(heavy, prober, act) for _ in range(3))
        yield f"the longest wait for a holder that is {state}: {gap_ms:.0f} ms", gap_ms <= 100
    gap_ms = longest_gap_ms(heavy, prober, signal.SIGKILL)
    direct_ms = longest_gap_ms(direct[0], direct_prober, signal.SIGKILL)
    yield (f"the longest wait for a holder that is killed: {gap_ms:.0f} ms, and {direct_ms:.0f} "
           "without xpud", gap_ms <= 100)

    assert rig.charged_bytes() > 1 << 30
    start_s = time.monotonic()
    light.signal(signal.SIGKILL)
    while rig.charged_bytes() > 1 << 30:
        pass
    taken_s = time.monotonic() - start_s
    yield f"a killed process's charge is gone after {taken_s:.2f} s", taken_s <= 1


def weights_with_sycl(rig, options):
    rig.start_daemon(WEIGHTS)
    load = rig.through(sycl_load(), user=LIGHT)
    direct, heavy = rig.direct(python("steps")), rig.through(python("steps"), user=HEAVY)
    await_ready(load, direct, heavy)
    yield
    alone = rates([direct], BASELINE_S / 2) + rates([load], BASELINE_S / 2)
    without_turns = rates([direct, load], BASELINE_S)
    text, holds = compare_shares(alone, without_turns, rates([heavy, load], options.seconds))
    yield f"PyTorch and SYCL: {text}", holds


TIMINGS = [launch_cost, step_cost, weights, weights_with_sycl]
