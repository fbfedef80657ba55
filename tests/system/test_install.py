"""`make install` into a folder, and each installed file as its user meets it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness.xpuctl import DEADLINE_S, code_blocks, main, wait_until

TREE = Path.cwd()
FOLDER = tempfile.TemporaryDirectory(prefix="xpud-install-")
PREFIX = Path(FOLDER.name) / "prefix"
ENVIRONMENT = {**os.environ, "PATH": f"{PREFIX}/bin:{os.environ['PATH']}",
               "PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{PREFIX}/lib"}
PROGRAM = '#include <stdio.h>\n#include <xpud.h>\nint main(void) { puts(xpud_version()); }\n'
COUNT_LEVEL_ZERO_DRIVERS = """
import ctypes
loader, count = ctypes.CDLL("libze_loader.so.1"), ctypes.c_uint32()
print(loader.zeInit(0) or loader.zeDriverGet(ctypes.byref(count), None) or count.value)
"""


def output_of(*command, cwd=None):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", cwd=cwd,
                          env=ENVIRONMENT, timeout=DEADLINE_S).stdout.strip()


def make(*words):
    output_of("make", f"BUILD={os.environ['BUILD']}", *words)


def files_under(folder):
    return {path for path in folder.rglob("*") if not path.is_dir()}


def setUpModule():
    unittest.addModuleCleanup(FOLDER.cleanup)
    make("install", f"PREFIX={PREFIX}", "DESTDIR=")


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="xpud-test-")))


class Installed(Case):
    def assert_containers_get_what_exec_sets(self, socket):
        variables = output_of("xpuctl", "--socket", socket, "exec", "env", "-0").split("\0")
        device, = json.loads((PREFIX / "etc/cdi/xpud.json").read_text())["devices"]
        edits = device["containerEdits"]
        self.assertLessEqual(set(edits["env"]), set(variables))
        driver = dict(entry.split("=", 1) for entry in edits["env"])["ZE_ENABLE_ALT_DRIVERS"]
        self.assertIn((driver, driver), [(mount["hostPath"], mount["containerPath"])
                                         for mount in edits["mounts"]])

    def test_it_runs_a_kernel_from_its_own_files(self):
        socket = self.folder / "socket"
        daemon = self.enterContext(subprocess.Popen(
            [PREFIX / "bin/xpud", "--socket", socket, "--state-dir", self.folder / "state",
             "--config", PREFIX / "etc/xpud/xpud.conf", "--metrics", "off", "--drivers", "cpu"],
            stderr=subprocess.DEVNULL))
        self.addCleanup(daemon.terminate)
        wait_until(socket.exists, "its socket")
        self.assertIn("Device #0", output_of("xpuctl", "--socket", socket, "exec", "clinfo", "-l"))
        self.assertEqual(output_of("xpuctl", "--socket", socket, "exec", sys.executable, "-c",
                                   COUNT_LEVEL_ZERO_DRIVERS), "1")
        self.assert_containers_get_what_exec_sets(socket)
        self.assertIn("axpy_f32 ran", output_of(
            "xpuctl", "--socket", socket, "run", "builtin", "axpy_f32", "--global", "4",
            "out:f4:4=y.npy", "out:f4:4=x.npy", "2", "4", cwd=self.folder))

    @unittest.skipIf(len(TREE.parts) < 3, "a checkout at the top has a path that matches by chance")
    def test_nothing_names_the_checkout_or_is_left_to_fill_in(self):
        pattern = rb"(?<!\w)%s[/\0]|@(PREFIX|SYSCONFDIR|VERSION)@" % re.escape(os.fsencode(TREE))
        self.assertEqual([path for path in files_under(PREFIX)
                          if re.search(pattern, path.read_bytes())], [])

    def test_pkg_config_and_cmake_build_a_program_of_one_version(self):
        (self.folder / "a.c").write_text(PROGRAM)
        version = output_of("pkg-config", "--modversion", "xpud")
        output_of("sh", "-c", "cc a.c $(pkg-config --cflags --libs xpud)", cwd=self.folder)
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.16)\nproject(a C)\n"
            "find_package(xpud 99 QUIET)\nif(xpud_FOUND)\nmessage(FATAL_ERROR 99)\nendif()\n"
            "find_package(xpud 0.1 REQUIRED)\n"
            "add_executable(a a.c)\ntarget_link_libraries(a xpud::xpud)\n")
        output_of("cmake", f"-DCMAKE_PREFIX_PATH={PREFIX}", "-B", "b", cwd=self.folder)
        output_of("cmake", "--build", "b", cwd=self.folder)
        for command in (["./a.out"], ["b/a"], ["xpud", "--version"], ["xpuctl", "--version"]):
            self.assertEqual(output_of(*command, cwd=self.folder).split()[-1], version)

    def test_the_examples_build_and_the_first_is_the_readmes(self):
        manual = PREFIX / "share/doc/xpud"
        self.assertEqual((manual / "examples/first.c").read_text(),
                         code_blocks((manual / "README.md").read_text(encoding="utf-8"), "c")[0])
        flags = output_of("pkg-config", "--cflags", "--libs", "xpud").split()
        for source in (TREE / "client/examples").glob("*.c"):
            output_of("cc", manual / "examples" / source.name, *flags, cwd=self.folder)

    def test_the_configuration_shows_every_key_with_the_manuals_default(self):
        text = (PREFIX / "etc/xpud/xpud.conf").read_text()
        shown = dict(re.findall(r"^#(\w+) = ?(.*)", text, re.M))
        rows = re.findall(r"^\| `(\w+)` \| `?([\w*%]+)`? \|",
                          (TREE / "docs/configuration.md").read_text(encoding="utf-8"), re.M)
        self.assertEqual(shown, {key: "" if value == "empty" else value
                                 for key, value in rows if value != "required"})
        (self.folder / "all.conf").write_text(re.sub(r"^#(?=\w)", "", text, flags=re.M))
        output_of("xpud", "--config", self.folder / "all.conf", "--check-config")

    def test_the_man_pages_have_every_option_and_command(self):
        def page(name):
            return (PREFIX / "share/man" / name).read_text().replace("\\-", "-")
        for option in set(re.findall(r"--[a-z-]+", output_of("xpud", "--help"))):
            self.assertIn(option, page("man8/xpud.8"))
        commands = re.findall(r"^  ([a-z]+) ", output_of("xpuctl", "--help"), re.M)
        self.assertIn("status", commands)
        for command in commands:
            self.assertRegex(page("man1/xpuctl.1"), rf"\\f(C|\(CR){command}\b")


class Completion(Case):
    CASES = {"xpuctl sta": "xpuctl status", "xpuctl --json prof": "xpuctl --json profile",
             "xpuctl profile --comp": "xpuctl profile --compare",
             "xpuctl profile --by te": "xpuctl profile --by tenant",
             "xpuctl exec --priority l": "xpuctl exec --priority low", "xpuctl li": "xpuctl limits",
             "xpuctl help doc": "xpuctl help doctor", "xpuctl run sa": "xpuctl run saxpy.cl",
             "xpuctl status --comp": "xpuctl status --comp", "xpud --sy": "xpud --system",
             "xpud --config sa": "xpud --config saxpy.cl"}

    def assert_completes(self, shell, set_up):
        """Types each line and a tab at a terminal, and then has the shell echo the line."""
        (self.folder / "saxpy.cl").touch()
        master, slave = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        os.set_blocking(master, False)
        process = self.enterContext(subprocess.Popen(
            ["setsid", "--ctty", *shell], stdin=slave, stdout=slave, stderr=slave, cwd=self.folder,
            env={**ENVIRONMENT, "HOME": str(self.folder), "TERM": "xterm"}))
        self.addCleanup(process.kill)
        screen = bytearray()

        def next_prompt():
            try:
                screen.extend(os.read(master, 65536))
            except BlockingIOError:
                pass
            return re.search(rb"ready>.*\x1b\[\?2004h|\x1b\[\?2004h.*ready>", screen)

        def enter(keys):
            """Keys that come before the line editor is up would go to the terminal's own."""
            screen.clear()
            os.write(master, keys.encode() + b"\n")
            wait_until(lambda: next_prompt() and (self.folder / "line").exists(), repr(keys))
            return (self.folder / "line").read_text().strip()

        enter(f"{set_up}; PS1=ready'>'; : >line")
        for typed, expected in self.CASES.items():
            (self.folder / "line").unlink()
            self.assertEqual(enter(f"{typed}\t\x01echo \x05 >part; mv part line"), expected)

    def test_bash(self):
        self.assert_completes(["bash", "--norc", "-i"],
                              f". {PREFIX}/share/bash-completion/completions/xpud")

    def test_zsh(self):
        self.assert_completes(["zsh", "-f", "-i"],
                              f"fpath+={PREFIX}/share/zsh/site-functions; bindkey -e; "
                              "autoload compinit; compinit -u -D")


class Staged(Case):
    def test_installing_again_and_uninstalling_keep_only_the_configuration(self):
        root = self.folder / "a 'staging' folder"
        words = ["PREFIX=/usr", f"DESTDIR={root}"]
        make("install", *words)
        self.assertIn("ExecStart=/usr/bin/xpud ",
                      (root / "usr/lib/systemd/system/xpud.service").read_text())
        containers, = re.findall(
            r"^ListenSequentialPacket=(.*)/xpud.sock$",
            (root / "usr/lib/systemd/system/xpud-containers.socket").read_text(), re.M)
        self.assertEqual(re.findall(r'"hostPath": "(/run.*)"',
                                    (root / "etc/cdi/xpud.json").read_text()), [containers])
        config = root / "etc/xpud/xpud.conf"
        config.write_text("# mine\n")
        make("install", *words)
        make("uninstall", *words)
        self.assertEqual(files_under(root), {config})
        self.assertEqual(config.read_text(), "# mine\n")
        self.assertEqual(list(root.glob("usr/**/xpud")), [])

    def test_a_prefix_that_units_cannot_hold_is_refused(self):
        process = subprocess.run(["make", f"BUILD={os.environ['BUILD']}", "install", "PREFIX=/a b",
                                  f"DESTDIR={self.folder}"], capture_output=True, encoding="utf-8")
        self.assertNotEqual(process.returncode, 0)
        self.assertIn("absolute path", process.stderr)
        self.assertEqual(files_under(self.folder), set())


if __name__ == "__main__":
    main()
