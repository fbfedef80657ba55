"""Calls some of OpenCV's operations once each, and compares the results with its CPU code's."""

import os
import sys
import time

os.environ["OPENCV_OPENCL_RAISE_ERROR"] = "1"  # or it would fall back to the CPU

import cv2  # noqa: E402
import numpy as np  # noqa: E402

OPERATIONS = {
    "add": lambda image: cv2.add(image, image),
    "cvtColor": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    "GaussianBlur": lambda image: cv2.GaussianBlur(image, (7, 7), 1.5),
    "resize": lambda image: cv2.resize(image, (400, 300), interpolation=cv2.INTER_AREA),
    "erode": lambda image: cv2.erode(image, np.ones((5, 5), np.uint8)),
    "threshold": lambda image: cv2.threshold(image, 100, 255, cv2.THRESH_BINARY)[1],
}

pixels = np.random.default_rng(1).integers(0, 256, (600, 800, 3), np.uint8)
if not cv2.ocl.useOpenCL():
    sys.exit("OpenCV finds no OpenCL device")
on_device = cv2.UMat(pixels)
on_device.get()

for name, operation in OPERATIONS.items():
    begun = time.perf_counter()
    result = operation(on_device).get()
    seconds = time.perf_counter() - begun
    np.testing.assert_allclose(result.astype(int), operation(pixels).astype(int), atol=2)
    print(f"opencv_{name}", seconds)
