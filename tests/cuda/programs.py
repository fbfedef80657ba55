"""Ordinary CUDA programs in Python. The argument names one, and what it prints is its result."""

import hashlib
import os
import sys
import time

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # for results that repeat

MIB = 1 << 20


def digest(*tensors):
    data = b"".join(tensor.detach().float().cpu().numpy().tobytes() for tensor in tensors)
    return hashlib.sha256(data).hexdigest()[:16]


def new_training(width=256, rows=256, layers=3, precision="float32", wrap=lambda model: model):
    """Returns a model, and a function that takes one step and returns the loss."""
    import torch
    torch.manual_seed(1)
    options = {"device": "cuda", "dtype": getattr(torch, precision)}
    model = torch.nn.Sequential(*(part for _ in range(layers) for part in (
        torch.nn.Linear(width, width, **options), torch.nn.GELU(),
        torch.nn.LayerNorm(width, **options))))
    inputs, wanted = torch.randn(2, rows, width, **options)
    forward = wrap(model)

    def step():
        loss = (forward(inputs) - wanted).square().mean()
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        with torch.no_grad():
            for parameter, gradient in zip(model.parameters(), gradients):
                parameter.sub_(gradient, alpha=0.01)
        return loss
    return model, step


def training():
    import torch
    torch.manual_seed(1)
    torch.backends.cudnn.deterministic = True
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.BatchNorm2d(16),
                                torch.nn.ReLU(), torch.nn.Flatten(),
                                torch.nn.Linear(16 * 14 * 14, 10)).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    data = torch.utils.data.TensorDataset(torch.randn(512, 3, 16, 16), torch.randn(512, 10))
    for _ in range(2):  # each time, it forks workers from a process that has a context
        for images, wanted in torch.utils.data.DataLoader(data, 32, num_workers=2, pin_memory=True):
            optimizer.zero_grad()
            (model(images.cuda()) - wanted.cuda()).square().mean().backward()
            optimizer.step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(5):
            wanted.cuda().erfinv().sum().item()
    timed = [event for event in profile.events() if "erfinv" in event.name and event.device_time]
    assert len(timed) == 5, timed
    print(digest(*model.parameters()))


def graphs():
    import torch
    model, step = new_training()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    for _ in range(50):
        graph.replay()
    print(digest(*model.parameters()))


def compiled():
    import torch._inductor.config
    torch._inductor.config.deterministic = True
    torch._inductor.config.compile_threads = 1
    model, step = new_training(layers=1, wrap=torch.compile)
    for _ in range(20):
        step()
    print(digest(*model.parameters()))


def double_shared(there, back):
    there.get().mul_(2).sum().item()
    back.put(None)


def shared():
    import torch
    processes = torch.multiprocessing.get_context("spawn")
    there, back = processes.Queue(), processes.Queue()
    child = processes.Process(target=double_shared, args=(there, back))
    child.start()
    values = torch.arange(1000, device="cuda")
    there.put(values)
    back.get()
    child.join()
    assert values.sum().item() == 999000
    print(digest(values))


def cupy():
    import cupy
    values = cupy.arange(1 << 16, dtype=cupy.float64).reshape(256, 256)
    cube = cupy.ElementwiseKernel("float64 x", "float64 y", "y = x * x * x", "cube")
    print((values @ values).sum(), cube(values).max(), abs(cupy.fft.fft(values)).sum())


def jax():
    import jax
    values = jax.numpy.arange(1 << 16, dtype="float32").reshape(256, 256) % 3
    assert values.device.platform == "gpu"
    print(jax.jit(jax.grad(lambda x: (x @ x).sum()))(values).max())
    print("pool", values.device.memory_stats()["pool_bytes"], file=sys.stderr)


def triton():
    import torch
    import triton
    global tl
    import triton.language as tl

    @triton.jit
    def square(values, count: tl.constexpr):
        at = values + tl.program_id(0) * count + tl.arange(0, count)
        tl.store(at, tl.load(at) * tl.load(at))
    values = torch.arange(4096.0, device="cuda")
    square[(32,)](values, 128)
    print(digest(values))


def out_of_memory():
    """Prints the device's size and the MiB that it got, and then waits for a line."""
    import torch
    held = []
    try:
        while len(held) < 64:
            held.append(torch.ones(64 * MIB, dtype=torch.uint8, device="cuda"))
    except torch.OutOfMemoryError:
        got = 64 * len(held)
    held.clear()
    assert torch.ones(1024 * MIB, dtype=torch.uint8, device="cuda").max().item() == 1
    print(torch.cuda.get_device_properties(0).total_memory, got, flush=True)
    input()


def large():
    """Holds 5 GiB, all of which each step changes and adds up. Prints a line for each step."""
    import torch
    model, step = new_training()
    state = torch.arange(5 << 27, dtype=torch.int64, device="cuda")
    while True:
        state.mul_(3).add_(step().detach().view(torch.int32))
        print(state.sum().item(), digest(*model.parameters()), flush=True)
        time.sleep(0.01)


def steps():
    """
    For each line "MODEL START END", it trains until END, and prints its steps per second since
    START. The small model is bound by launches. With the large one, it runs far ahead of the GPU.
    """
    import torch
    models = {"small": new_training()[1], "large": new_training(4096, 8192, 6, "bfloat16")[1]}
    for step in models.values():
        step().item()
    print("ready", flush=True)
    for line in sys.stdin:
        name, start_s, end_s = line.split()
        times = []
        while time.monotonic() < float(end_s):
            for _ in range(5):
                models[name]()
            torch.cuda.synchronize()
            times.append(time.monotonic())
        times = [at for at in times if float(start_s) <= at <= float(end_s)]
        print(5 * (len(times) - 1) / (times[-1] - times[0]) if times[1:] else 0, flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
