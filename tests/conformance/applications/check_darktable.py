"""darktable-cli develops a raw picture with OpenCL as it does without."""

import os
import re
import struct
import sys
from functools import partial
from pathlib import Path

import numpy as np

from checks import ON_CPU, Check, main, run

WIDTH, HEIGHT = 512, 384
BYTE, TEXT, SHORT, LONG, RATIO, SIGNED_RATIO = 1, 2, 3, 4, 5, 10  # TIFF's types

os.environ["OMP_WAIT_POLICY"] = "passive"  # or its threads spin, and slow the other checks


def write_raw(path):
    """Writes a DNG file of coloured waves and noise, as a Bayer sensor would see them.

    The colours are mild, since darktable's two paths treat those beyond the gamut differently.
    """
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    waves = np.sin(x / 23 + (y % 2 + x % 2) / 4) * np.cos(y / 17)
    light = 0.25 + 0.15 * waves + 0.1 * (x // 64 % 2)
    light += np.random.default_rng(1).normal(0, 0.005, light.shape)
    pixels = (light * 65535).astype("<u2").tobytes()
    matrix = [part for value in (10, -3, -1, -4, 12, 2, -1, 2, 6) for part in (value, 10)]
    tags = {254: (LONG, [0]), 256: (LONG, [WIDTH]), 257: (LONG, [HEIGHT]), 258: (SHORT, [16]),
            259: (SHORT, [1]), 262: (SHORT, [32803]), 271: (TEXT, b"xpud\0"),
            272: (TEXT, b"test\0"), 273: (LONG, [8]), 277: (SHORT, [1]), 278: (LONG, [HEIGHT]),
            279: (LONG, [len(pixels)]), 33421: (SHORT, [2, 2]), 33422: (BYTE, [0, 1, 1, 2]),
            50706: (BYTE, [1, 4, 0, 0]), 50708: (TEXT, b"xpud test\0"), 50717: (LONG, [65535]),
            50721: (SIGNED_RATIO, matrix), 50728: (RATIO, [4, 5, 1, 1, 9, 10]),
            50778: (SHORT, [21])}
    body, entries = pixels, b""
    for tag, (kind, values) in tags.items():
        code = {BYTE: "B", TEXT: "B", SHORT: "H"}.get(kind, "i")
        data = struct.pack(f"<{len(values)}{code}", *values)
        if len(data) > 4:
            body, data = body + data + bytes(len(data) % 2), struct.pack("<I", 8 + len(body))
        count = len(values) // 2 if kind in (RATIO, SIGNED_RATIO) else len(values)
        entries += struct.pack("<HHI4s", tag, kind, count, data)
    path.write_bytes(struct.pack("<2sHI", b"II", 42, 8 + len(body)) + body +
                     struct.pack("<H", len(tags)) + entries + bytes(4))


def write_edits(path, modules):
    """A module is its name, the version of its settings, and their layout and values."""
    steps = "".join(
        f'<rdf:li darktable:num="{number}" darktable:operation="{name}" darktable:enabled="1" '
        f'darktable:modversion="{version}" darktable:params="{struct.pack(*settings).hex()}" '
        'darktable:multi_name="" darktable:multi_priority="0"/>'
        for number, (name, version, *settings) in enumerate(modules))
    path.write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" '
        'darktable:xmp_version="4" darktable:auto_presets_applied="0" '
        f'darktable:iop_order_version="2" darktable:history_end="{len(modules)}">'
        f'<darktable:history><rdf:Seq>{steps}</rdf:Seq></darktable:history>'
        '</rdf:Description></rdf:RDF></x:xmpmeta>')


def develop(*options):
    Path("out.pfm").unlink(missing_ok=True)
    return run("darktable-cli", "in.dng", "in.xmp", "out.pfm", "--core", "--configdir", "config",
               "--cachedir", "cache", "-d", "opencl", "-d", "perf", *options)


def read_picture():
    return np.frombuffer(Path("out.pfm").read_bytes().split(b"\n", 3)[3], "<f4")


def device_settings():
    """darktable disables a CPU device that is new to it. These defaults make the device known."""
    if not ON_CPU:
        return []
    names = re.findall(r"CANONICAL NAME: +(\w+)", develop("--conf", "opencl=TRUE"))
    return ["--conf", f"cldevice_v4_{names[0]}=0 250 0 16 16 128 0 0 0.01 0.25"]


def with_opencl(settings):
    said = develop("--conf", "opencl=TRUE", *settings)
    if "on GPU" not in said or re.search(r"fall(ing)? ?back|couldn't|opencl error", said):
        sys.exit("darktable fell back to the CPU")
    return said


def check(kernels, *modules):
    write_raw(Path("in.dng"))
    write_edits(Path("in.xmp"), modules)
    settings = device_settings()

    def on_device():
        with_opencl(settings)
        return read_picture()

    def on_host():
        develop("--disable-opencl")
        return read_picture()

    def warm_seconds():
        return float(re.search(r"pipeline processing took ([\d.]+)", with_opencl(settings))[1])

    return Check(kernels, on_device, on_host, 1 / 255, 0.005, warm_seconds)


main({
    "develop": partial(check, "rawprepare_* whitebalance_* rcd_* colorin_* filmicrgb_* colorout"),
    "effects": partial(check, "sharpen_mix nlmeans_finish laplacian_assemble velvia",
                       ("sharpen", 1, "3f", 2, 0.5, 0.5), ("nlmeans", 2, "4f", 2, 50, 0.5, 1),
                       ("bilat", 3, "i4f", 1, 0.5, 0.5, 0.25, 0.5), ("velvia", 2, "2f", 25, 1)),
})
