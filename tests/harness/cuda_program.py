"""
A program that calls CUDA's driver API, for tests/integration/cuda. It evaluates each line that it
reads, and prints the result as JSON.
"""

import json
import os
import sys
import threading
import time
from ctypes import CDLL, CFUNCTYPE, Structure, byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

MiB = 1 << 20
cuda = CDLL(sys.argv[1])
cuda.stand_in_most_queued_ns.restype = c_uint64
kernels = {}
made = []  # the handles and addresses that calls have given, the newest last


class Placement(Structure):
    _fields_ = [(name, c_int) for name in ("type", "handle_types", "location", "device")]


class Shape(Structure):
    _fields_ = [*((name, c_size_t) for name in ("width", "height", "depth")),
                ("format", c_int), ("channels", c_uint), ("flags", c_uint)]


class IpcHandle(Structure):
    _fields_ = [("words", c_uint64 * 8)]


def call(name, *args):
    function = getattr(cuda, name) if isinstance(name, str) else name
    return function(*(c_uint64(arg) if isinstance(arg, int) else arg for arg in args))


def make(name, *args):
    """Calls an entry point whose first parameter receives something, which `made` keeps."""
    value = c_uint64()
    result = call(name, byref(value), *args)
    if result == 0:
        made.append(value.value)
    return result


def look_up(name, version=13000, flags=0):
    entry = c_void_p()
    call("cuGetProcAddress_v2", name.encode(), byref(entry), version, flags, None)
    return entry.value and CFUNCTYPE(c_int)(entry.value)


def start(ordinal=0):
    call("cuInit", 0)
    return make("cuDevicePrimaryCtxRetain", ordinal) or call("cuCtxSetCurrent", made.pop())


def sizes():
    available, total = c_size_t(), c_size_t()
    call("cuMemGetInfo_v2", byref(available), byref(total))
    return available.value // MiB, total.value // MiB


def alloc(mib):
    return make("cuMemAlloc_v2", mib * MiB)


def free():
    return call("cuMemFree_v2", made.pop())


def new_stream():
    make("cuStreamCreate", 1)
    return made.pop()


def kernel(name):
    if name not in kernels:
        make("cuModuleGetFunction", None, name.encode(errors="surrogateescape"))
        kernels[name] = made.pop()
    return kernels[name]


def launch(name="k", us=1, stream=0, count=1, entry="cuLaunchKernel"):
    return max(call(entry, kernel(name), us, 1, 1, 32, 1, 1, 0, stream, None, None)
               for _ in range(count))


def capture(stream, work):
    """Returns the first error of capturing `work` and instantiating it. `made` keeps the graph."""
    graph = c_uint64()
    call("cuStreamBeginCapture_v2", stream, 0)
    work()
    return call("cuStreamEndCapture", stream, byref(graph)) or \
        make("cuGraphInstantiateWithFlags", graph, 0)


def in_background(work):
    """Repeats `work` in a thread, and returns a list that has an entry for each time."""
    results = []

    def repeat():
        start()
        while True:
            results.append(work())
    threading.Thread(target=repeat, daemon=True).start()
    return results


def in_child(work):
    """Forks a child that does `work` and lives on, and returns the result."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.write(writer, json.dumps(work()).encode())
        os.read(0, 1)
        os._exit(0)
    return json.loads(os.read(reader, 100))


def pause(seconds):
    time.sleep(seconds)


for line in sys.stdin:
    print(json.dumps(eval(line), default=bool), flush=True)
