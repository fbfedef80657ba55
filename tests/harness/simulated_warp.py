"""Interprets one work-group of a small PTX kernel whose only argument is an array of 32-bit words.

Threads run in a random order, as PTX allows, and meet only where an instruction says so. A mask
that lacks its own thread, or threads that wait for each other, fail the test. Only integer
instructions are known.
"""

import operator
import random
import re

WARP = 32
ARRAY_ADDRESS = 0x10000
MOST_STEPS = 2_000_000

COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le,
               "gt": operator.gt, "ge": operator.ge}
ARITHMETIC = {
    "mov": lambda a: a, "cvt": lambda a: a, "cvta": lambda a: a, "not": operator.invert,
    "neg": operator.neg, "popc": lambda a: bin(a).count("1"), "add": operator.add,
    "sub": operator.sub, "mul": operator.mul, "mad": lambda a, b, c: a * b + c, "min": min,
    "max": max, "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "shl": lambda a, b: a << min(b, 64), "shr": operator.rshift,
    "selp": lambda a, b, c: a if c & 1 else b, "bfe": lambda a, b, c: a >> b & (1 << c) - 1,
}


def width_of(kind):
    return 1 if kind == "pred" else int(kind[1:])


def parse(text):
    """Gives a function's instructions as (guard, opcode's parts, operands), and its labels."""
    code, labels = [], {}
    for statement in re.sub(r"//.*|[{}]", "", text).split(";"):
        *names, statement = statement.split(":")
        labels.update((name.strip(), len(code)) for name in names)
        guard, opcode, rest = re.match(r"\s*(?:@(\S+))?\s*(\S*)(.*)", statement, re.S).groups()
        if opcode and not opcode.startswith("."):
            code.append((guard, opcode.split("."), re.findall(r"[^\s,()]+", rest)))
    return code, labels


class WorkGroup:
    def __init__(self, ptx, kernel, items, words):
        pattern = r"\.(?:entry|func\s+\(.*?\))\s+([\w$]+)\([^)]*\)[^{;]*\{(.*?)\n\}"
        self.functions = {name: parse(body) for name, body in re.findall(pattern, ptx, re.S)}
        self.kernel = f"kernel${kernel}"
        self.items = items
        self.array = [0] * words

    def run(self, seed):
        """Returns the array once all threads have ended."""
        order = random.Random(seed)
        threads = {item: self.call(item, self.kernel, [ARRAY_ADDRESS])
                   for item in range(self.items)}
        ready = [(item, None) for item in threads]
        waiting = {}
        for _ in range(MOST_STEPS):
            if not ready:
                assert not threads, f"threads wait for each other: {waiting}"
                return self.array
            item, answer = ready.pop(order.randrange(len(ready)))
            try:
                waiting[item] = threads[item].send(answer)
                arrived = [item]
            except StopIteration:
                del threads[item]
                arrived = list(waiting)
            for one in arrived:
                ready += self.release(one, waiting, threads) if one in waiting else []
        raise AssertionError("the kernel does not end")

    @staticmethod
    def release(item, waiting, threads):
        """Answers the threads that `item` waits with, if all that still run have come."""
        name, mask, _ = waiting[item]
        first = item // WARP * WARP
        assert mask is None or mask >> item - first & 1, "a thread is not in its own mask"
        members = list(threads) if mask is None else [
            first + lane for lane in range(WARP) if mask >> lane & 1 and first + lane in threads]
        if any(waiting.get(other, ())[:2] != (name, mask) for other in members):
            return []
        sent = {other - first: waiting.pop(other)[2] for other in members}
        return [(other, sent) for other in members]

    def call(self, item, function, arguments):
        """Runs a function. It yields (instruction, mask, value) to meet, and gets all values."""
        code, labels = self.functions[function]
        values = {"%laneid": item % WARP, "%tid.x": item, "%ntid.x": self.items, "%ntid.y": 1,
                  "%ntid.z": 1, "%nctaid.x": 1, "%nctaid.y": 1, "%nctaid.z": 1}
        values.update((f"{function}_param_{n}", value) for n, value in enumerate(arguments))

        def read(operand, kind="b64"):
            """The hidden parameters, and the registers that are not set above, are all zeros."""
            number = int(operand, 0) if re.match(r"-?\d", operand) else values.get(operand, 0)
            number &= (1 << width_of(kind)) - 1
            return number - (number >> width_of(kind) - 1 << width_of(kind)) * (kind[0] == "s")

        at = 0
        while True:
            guard, (name, *parts), operands = code[at]
            at += 1
            if guard and bool(read(guard.lstrip("!"))) == guard.startswith("!"):
                continue
            if name == "ret":
                return read("func_retval0")
            if name == "bra":
                at = labels[operands[0]]
            elif name == "call":
                values[operands[0]] = yield from self.call(
                    item, operands[1], [read(operand) for operand in operands[2:]])
            elif name in ("ld", "st"):
                self.access(name, parts, operands, values, read)
            elif name in ("vote", "shfl", "bar", "barrier"):
                yield from self.meet(item, name, parts, operands, values, read)
            elif name != "membar":
                values[operands[0]] = self.compute(name, parts, operands[1:], read)

    def access(self, name, parts, operands, values, read):
        register, place = operands if name == "ld" else reversed(operands)
        base, _, offset = place.strip("[]").partition("+")
        store, key = values, base
        if "param" not in parts:
            store, key = self.array, (read(base) + int(offset or 0) - ARRAY_ADDRESS) // 4
        if name == "st":
            store[key] = read(register, parts[-1])
        elif "param" in parts:
            values[register] = 0 if base.startswith("%") else read(base)
        else:
            values[register] = store[key]

    @staticmethod
    def meet(item, name, parts, operands, values, read):
        if name == "vote":
            sent = yield name, read(operands[2], "b32"), read(operands[1], "pred")
            values[operands[0]] = sum(vote << lane for lane, vote in sent.items())
        elif name == "shfl":
            sent = yield name, read(operands[4], "b32"), read(operands[1], "b32")
            own_bits = read(operands[3]) >> 8
            source = (item & own_bits | read(operands[2]) & ~own_bits) % WARP
            values[operands[0]] = sent.get(source, 0xdead)
        else:
            yield name, read(operands[0], "b32") if "warp" in parts else None, None

    @staticmethod
    def compute(name, parts, operands, read):
        numbers = [read(operand, parts[-1]) for operand in operands]
        if name == "setp":
            return int(COMPARISONS[parts[0]](*numbers))
        assert "hi" not in parts, "the upper half of a product is not simulated"
        if name == "mad" and "wide" in parts:
            numbers[2] = read(operands[2])
        width = width_of(parts[0] if name == "cvt" else parts[-1]) * (1 + ("wide" in parts))
        return ARITHMETIC[name](*numbers) & (1 << width) - 1
