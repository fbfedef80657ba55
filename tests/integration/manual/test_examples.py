#!/usr/bin/python3
"""The examples `render` and `share`, run as their reader would run them."""

import os
import re
import shutil
from pathlib import Path

import numpy as np

from harness.xpuctl import (DEVICE, FAILED, PREFIX, USAGE, Case, main, tools_without_clang,
                            wait_until)

WIDTH, HEIGHT, TILE = 650, 410, 16
TO_SUN = np.array([-0.6, 0.64, -0.48])
SPHERES = [  # centre, radius, colour
    ((0, -101, 7), 100, (0.5, 0.5, 0.5)),
    ((0, 0, 7), 1, (0.9, 0.05, 0.05)),
    ((-2, -0.3, 6.5), 0.7, (0.05, 0.7, 0.1)),
    ((2.1, -0.2, 7.5), 0.8, (0.05, 0.15, 0.9)),
    ((0.9, -0.7, 5), 0.3, (0.05, 0.7, 0.1)),
]
CENTERS, RADII, COLORS = (np.array(column) for column in zip(*SPHERES))


def distances(origins, directions):
    """Along each ray to each sphere; infinite where it misses."""
    offsets = origins[..., None, :] - CENTERS
    half_b = (offsets * directions[..., None, :]).sum(-1)
    with np.errstate(invalid="ignore"):
        roots = -half_b - np.sqrt(half_b**2 - (offsets**2).sum(-1) + RADII**2)
    return np.where(roots > 0, roots, np.inf)


def reference_picture():
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    rays = np.stack([x - WIDTH / 2, HEIGHT / 2 - y, np.full_like(x, WIDTH)], -1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    light = np.array([0.4, 0.7, 1.4]) * (1 - 2 * rays[..., 1:2])

    reach = distances(np.zeros(3), rays)
    hit = np.isfinite(reach).any(-1)
    sphere = reach[hit].argmin(-1)
    points = rays[hit] * reach[hit].min(-1, keepdims=True)
    normals = (points - CENTERS[sphere]) / RADII[sphere, None]
    lit = np.isinf(distances(points, TO_SUN)).all(-1)
    light[hit] = COLORS[sphere] * (0.15 + 2 * lit * np.maximum(normals @ TO_SUN, 0))[:, None]

    return np.rint(255 * tone_curve(light))


def tone_curve(light):
    mapped = light / (1 + light)
    return np.where(mapped <= 0.0031308, 12.92 * mapped, 1.055 * mapped**(1 / 2.4) - 0.055)


class Example(Case):
    def example(self, program, *words, status=0):
        """Returns standard output and standard error."""
        environment = self.environment(XPUD_DEVICE=DEVICE)
        process = self.start(*words, program=PREFIX / "examples" / program, env=environment)
        return self.finish(process, status)


class Render(Example):
    def assert_picture(self, path):
        header = f"P6\n{WIDTH} {HEIGHT}\n255\n".encode()
        data = Path(path).read_bytes()
        self.assertEqual(data[:len(header)], header)
        picture = np.frombuffer(data[len(header):], np.uint8).reshape(HEIGHT, WIDTH, 3)
        self.assertTrue(picture.any(-1).all(), "a pixel was not rendered")
        # Rounding can put a ray on the other side of an outline. The smallest tile has 100 pixels.
        wrong = (abs(picture - reference_picture()) > 1).any(-1)
        self.assertLess(wrong.sum(), 30, f"first at (y, x) = {np.argwhere(wrong)[:5].tolist()}")

    def test_the_picture_is_the_scene(self):
        self.assertTrue(WIDTH % TILE and HEIGHT % TILE)
        Path("a picture.ppm").write_bytes(bytes(2 * WIDTH * HEIGHT * 3))
        output, errors = self.example("render", "a picture.ppm")
        self.assertIn("650 x 410 pixels in 1066 tiles", output)
        self.assertEqual(errors, "")
        self.assert_picture("a picture.ppm")
        job = wait_until(lambda: [row for row in self.json("jobs") if row["kernel"] == "render"],
                         "the job's row")[0]
        self.assertEqual([job[f"global_{axis}"] for axis in "xyz"], [TILE, TILE, 41 * 26])

    def test_it_needs_no_compiler_and_runs_through_a_link(self):
        self.use_daemon(XPUD_TOOL_PATH=tools_without_clang())
        os.symlink(PREFIX / "examples/render", "link")
        self.example(Path.cwd() / "link", "picture.ppm")
        self.assert_picture("picture.ppm")

    def test_a_missing_bundle_is_named(self):
        os.mkdir("examples")
        os.symlink(PREFIX / "lib", "lib")
        shutil.copy(PREFIX / "examples/render", "examples")
        _, errors = self.example(Path.cwd() / "examples/render", "picture.ppm", status=FAILED)
        self.assertIn("examples/render.xpb", errors)
        self.assertFalse(Path("picture.ppm").exists())

    def test_a_picture_that_cannot_be_saved_is_a_failure(self):
        for path, cause in ("absent/a.ppm", "No such file"), ("/dev/full", "No space left"):
            output, errors = self.example("render", path, status=FAILED)
            self.assertIn(f"cannot write {path}: {cause}", errors)
            self.assertEqual(output, "")

    def test_wrong_usage_is_explained(self):
        for words in [], ["--help"], ["a.ppm", "b.ppm"]:
            self.assertIn("usage: render", self.example("render", *words, status=USAGE)[1])
        self.assertEqual(os.listdir(), [])


class Share(Example):
    def assert_shared(self, output):
        story = re.fullmatch(r"process (\d+) published 1000000 weights at (0x\w+)\n"
                             r"process (\d+) opened 1000000 weights at \2\n"
                             r"process \3 computed 2w \+ 1: 1000000 of 1000000 right\n", output)
        self.assertTrue(story, output)
        self.assertNotEqual(story[1], story[3])

    def test_alone_it_tells_the_whole_story_and_leaves_nothing(self):
        self.assert_shared(self.example("share")[0])
        self.assertEqual(self.json("buffers"), [])

    def test_published_weights_stay_until_they_are_removed(self):
        published, _ = self.example("share", "publish", "my model")
        row, = self.json("buffers")
        self.assertEqual([row[key] for key in ("name", "kind", "size_bytes", "persistent")],
                         ["my model", "device", 4_000_000, True])
        self.assertIn("my model", self.example("share", "publish", "my model", status=FAILED)[1])
        for _ in range(2):
            self.assert_shared(published + self.example("share", "use", "my model")[0])
        self.xpuctl("buffers", "remove", "my model")
        self.assertIn("my model", self.example("share", "use", "my model", status=FAILED)[1])

    def test_wrong_usage_is_explained(self):
        for words in ["--help"], ["use"], ["take", "a"], ["publish", "a", "b"]:
            self.assertIn("usage: share", self.example("share", *words, status=USAGE)[1])


if __name__ == "__main__":
    main()
