"""ffmpeg's OpenCL filters give the frames of its CPU filters, or else those of the peer."""

import re
from functools import partial

import numpy as np

from checks import ON_CPU, Check, main, run

WIDTH, HEIGHT = (320, 240) if ON_CPU else (1920, 1080)
FRAMES = 4
TIMED_FRAMES = 20 if ON_CPU else 200
BORDER = 8  # the two kinds of filter treat a frame's edges differently
DEVICE = ["-init_hw_device", "opencl=device:0.0", "-filter_hw_device", "device"]
SHARPEN = "'0 -1 0 -1 5 -1 0 -1 0'"
HDR = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"


def ffmpeg(*words):
    return run("ffmpeg", "-hide_banner", "-nostdin", "-nostats", "-y", *words)


def check(kernels, on_device, on_host, tolerance=0, pixels="yuv444p", inputs=1, **options):
    """A second input is the first one upside down."""
    size, output = f"{WIDTH}x{HEIGHT}", options.get("output", pixels)
    ffmpeg("-f", "lavfi", "-i", f"testsrc2={size},noise=alls=12:allf=t,format={pixels}",
           "-frames", FRAMES, "-f", "rawvideo", "input")
    source = ["-f", "rawvideo", "-pixel_format", pixels, "-video_size", size, "-i", "input"]

    def graph(upload, steps):
        if inputs == 1:
            return f"{upload},{steps}"
        return f"split[a][b];[a]{upload}[one];[b]vflip,copy,{upload}[two];[one][two]{steps}"

    def frames(device, steps):
        crop = f"crop=iw-{2 * BORDER}:ih-{2 * BORDER}"
        ffmpeg(*device, *source, "-filter_complex", f"{steps},format={output},{crop}",
               "-f", "rawvideo", "output")
        return np.fromfile("output", np.uint8)

    device_graph = graph("hwupload", f"{on_device},hwdownload")

    def warm_seconds():
        said = ffmpeg("-benchmark", *DEVICE, "-stream_loop", TIMED_FRAMES // FRAMES - 1, *source,
                      "-filter_complex", f"{device_graph},format={output}", "-f", "null", "-")
        return float(re.search(r"rtime=([\d.]+)s", said)[1])

    return Check(kernels, partial(frames, DEVICE, device_graph),
                 on_host and partial(frames, [], graph("null", on_host)), tolerance,
                 options.get("share_beyond", 0), warm_seconds)


def twins(kernels, name, settings="", tolerance=0, **options):
    """For a filter whose CPU twin takes the same settings."""
    settings = settings and f"={settings}"
    on_device, on_host = f"{name}_opencl{settings}", f"{name}{settings}"
    return partial(check, kernels, on_device, on_host, tolerance, **options)


main({
    "avgblur": twins("avgblur_horiz avgblur_vert", "avgblur", "3", 1),
    "boxblur": twins("avgblur_horiz avgblur_vert", "boxblur", "2:1", 1),
    "colorkey": partial(check, "colorkey_blend", "colorkey_opencl=red:0.3:0.2", None, 1,
                        pixels="rgba"),
    "convolution": twins("convolution_global", "convolution", ":".join([SHARPEN] * 3), 1),
    "deshake": partial(check, "harris_response brief_descriptors match_descriptors transform",
                       "deshake_opencl", None, 2, pixels="yuv420p", share_beyond=0.01),
    "dilation": twins("dilation_global", "dilation"),
    "erosion": twins("erosion_global", "erosion"),
    "nlmeans": partial(check, "horiz_sum vert_sum weight_accum average",
                       "nlmeans_opencl=s=8:p=3:r=5", None, 1),
    "overlay": twins("overlay_no_alpha", "overlay", "x=64:y=32", pixels="yuv420p", inputs=2),
    "pad": twins("pad", "pad", "iw+64:ih+32:16:16:black", pixels="rgba"),
    "prewitt": twins("prewitt_global", "prewitt", tolerance=1),
    "roberts": twins("roberts_global", "roberts", tolerance=1),
    "sobel": twins("sobel_global", "sobel", tolerance=1),
    "tonemap": partial(check, "tonemap", f"{HDR},tonemap_opencl=hable:t=bt709:format=nv12", None, 1,
                       pixels="p010", output="nv12"),
    "transpose": twins("transpose", "transpose", "clock", pixels="nv12"),
    "unsharp": partial(check, "unsharp_local", "unsharp_opencl", None, 1),
    "xfade": twins("fade", "xfade", "fade:duration=0.12:offset=0", 1, inputs=2),
})
