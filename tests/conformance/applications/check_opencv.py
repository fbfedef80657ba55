"""OpenCV's operations on a UMat, which use OpenCL, give the results of those on an array."""

import os
import sys
from functools import partial

from checks import ON_CPU, Check, main

os.environ["OPENCV_OPENCL_DEVICE"] = ":CPU:" if ON_CPU else ":GPU:"
os.environ["OPENCV_OPENCL_RAISE_ERROR"] = "1"  # or it would fall back to the CPU

import cv2  # noqa: E402
import numpy as np  # noqa: E402

WIDTH, HEIGHT = (640, 480) if ON_CPU else (1920, 1080)
TURN = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 20, 1.25)


def make_picture():
    """Smooth patches, so that there are edges and corners to find."""
    coarse = np.random.default_rng(1).integers(0, 256, (HEIGHT // 8, WIDTH // 8, 3), np.uint8)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def colour():
    return [make_picture()]


def grey():
    return [make_picture()[:, :, 0].copy()]


def floats():
    return [grey()[0].astype(np.float32) / 255]


def matrices():
    return list(np.random.default_rng(1).random((3, 512, 512), np.float32))


def with_part():
    return [*floats(), floats()[0][40:56, 60:76].copy()]


def moved():
    return [*grey(), np.roll(grey()[0], (1, 2), (0, 1))]


def moved_with_points():
    points = np.random.default_rng(2).uniform(40, HEIGHT - 40, (1, 500, 2))
    return [*moved(), points.astype(np.float32)]


def check(make_inputs, operation, kernels, tolerance=0, share_beyond=0):
    if not cv2.ocl.useOpenCL():
        sys.exit("OpenCV finds no OpenCL device")
    print("OpenCV", cv2.__version__, "on", cv2.ocl.Device_getDefault().name())
    arrays = make_inputs()
    on_device = [cv2.UMat(array) for array in arrays]
    return Check(kernels, lambda: operation(*on_device).get(), lambda: operation(*arrays),
                 tolerance, share_beyond)


OPERATIONS = {
    "add": (colour, lambda x: cv2.addWeighted(x, 0.25, x, 0.5, 3), "KF", 1),
    "colours": (colour, lambda x: cv2.cvtColor(x, cv2.COLOR_BGR2HSV), "RGB2HSV", 1),
    "gaussian": (colour, lambda x: cv2.GaussianBlur(x, (7, 7), 1.5), "*_filter*", 2),
    "median": (grey, lambda x: cv2.medianBlur(x, 5), "medianFilter5*"),
    "bilateral": (grey, lambda x: cv2.bilateralFilter(x, 7, 30, 3), "bilateral*", 1),
    "erode": (colour, lambda x: cv2.erode(x, np.ones((5, 5), np.uint8)), "morph"),
    "resize": (colour, lambda x: cv2.resize(x, (400, 300), interpolation=cv2.INTER_AREA),
               "resizeAREA*", 1),
    "warp": (floats, lambda x: cv2.warpAffine(x, TURN, (WIDTH, HEIGHT)), "warpAffine*", 0.02),
    "pyramid": (colour, cv2.pyrDown, "pyrDown", 1),
    "histogram": (grey, cv2.equalizeHist, "calculate_histogram calcLUT LUT", 1),
    "clahe": (grey, lambda x: cv2.createCLAHE().apply(x), "calcLut transform", 1),
    "integral": (grey, cv2.integral, "integral_sum_cols integral_sum_rows"),
    "canny": (grey, lambda x: cv2.Canny(x, 60, 120), "stage1_* stage2_* getEdges", 0, 0.005),
    "corners": (floats, lambda x: cv2.cornerMinEigenVal(x, 3), "corner", 1e-5),
    "template": (with_part, lambda x, part: cv2.matchTemplate(x, part, cv2.TM_CCORR),
                 "matchTemplate_Naive_CCORR", 1e-3),
    "dft": (floats, lambda x: cv2.dft(x, flags=cv2.DFT_COMPLEX_OUTPUT | cv2.DFT_SCALE),
            "fft_multi_radix_rows fft_multi_radix_cols", 1e-6),
    "product": (matrices, lambda a, b, c: cv2.gemm(a, b, 2, c, 3), "*gemm*", 1e-3),
    "product-transposed": (matrices, lambda a, b, c: cv2.gemm(a, b, 2, c, 3, flags=cv2.GEMM_2_T),
                           "*gemm*", 1e-3),
    "flow-farneback": (moved, lambda *frames: cv2.calcOpticalFlowFarneback(
        *frames, None, 0.5, 3, 15, 3, 5, 1.2, 0), "polynomialExpansion updateFlow", 0.05, 0.02),
    "flow-dis": (moved, lambda *frames: cv2.DISOpticalFlow_create().calc(*frames, None),
                 "dis_patch_inverse_search* dis_densification", 0.25, 0.02),
    "flow-lucas-kanade": (moved_with_points, lambda *inputs: cv2.calcOpticalFlowPyrLK(
        *inputs, None)[0], "lkSparse", 0.05),
}

main({name: partial(check, *arguments) for name, arguments in OPERATIONS.items()})
