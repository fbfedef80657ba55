#!/usr/bin/python3
"""xpuctl buffers, on buffers that this process publishes and holds through libxpud."""

import ctypes
import time
from pathlib import Path

from harness.xpuctl import DEVICE, FAILED, PREFIX, UNREACHABLE, USAGE, Case, main, wait_until

KEYS = ["name", "tenant", "device", "kind", "size_bytes", "persistent", "users", "published_ns"]
KINDS = {"host": 1, "device": 2, "shared": 3}
WITH_MAKER, UNTIL_REMOVED = range(2)


class AllocOptions(ctypes.Structure):
    _fields_ = [("struct_size", ctypes.c_size_t), ("alignment", ctypes.c_size_t),
                ("device_read_only", ctypes.c_bool), ("publishable", ctypes.c_bool),
                ("reserved", ctypes.c_uint8 * 6)]


class Context:
    """A context of this process, on a connection of its own."""

    def __init__(self, socket):
        self.library = ctypes.CDLL(PREFIX / "lib/libxpud.so")
        self.library.xpud_last_error.restype = ctypes.c_char_p
        self.handle, connection, device = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint32()
        self.call("connect", bytes(socket), ctypes.byref(connection))
        self.call("device_find", connection, DEVICE.encode(), ctypes.byref(device))
        self.call("context_open", connection, device, None, ctypes.byref(self.handle))
        self.library.xpud_disconnect(connection)
        self.device = device.value

    def call(self, name, *args):
        if getattr(self.library, f"xpud_{name}")(*args) != 0:
            raise RuntimeError(self.library.xpud_last_error().decode())

    def publish(self, name, kind="shared", size=1000, lifetime=UNTIL_REMOVED):
        options = AllocOptions(struct_size=ctypes.sizeof(AllocOptions), publishable=True)
        pointer = ctypes.c_void_p()
        self.call("alloc_with", self.handle, KINDS[kind], ctypes.c_size_t(size),
                  ctypes.byref(options), ctypes.byref(pointer))
        self.call("buffer_publish", self.handle, pointer, name.encode(), lifetime)
        return pointer

    def open(self, name):
        pointer = ctypes.c_void_p()
        self.call("buffer_open", self.handle, name.encode(), ctypes.byref(pointer), None)
        return pointer

    def close(self):
        self.library.xpud_context_close(self.handle)
        self.handle = None


class Buffers(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.remove_all)
        self.maker = self.connect()

    def connect(self):
        context = Context(self.daemon.socket)
        self.addCleanup(context.close)
        return context

    def column(self, key, *words):
        return [row[key] for row in self.json("buffers", *words)]

    def remove_all(self):
        if names := self.column("name"):
            self.xpuctl("buffers", "remove", "--", *names)

    def test_with_none_the_list_is_empty(self):
        self.assertEqual(self.json("buffers"), [])
        self.assertEqual(self.xpuctl("buffers").split(),
                         "TENANT DEVICE KIND SIZE PERSISTENT USERS PUBLISHED NAME".split())

    def test_each_kind_is_listed_by_name(self):
        before = time.time_ns()
        self.maker.publish("b", "device", 3 << 20)
        self.maker.publish("c", "host", 1, WITH_MAKER)
        self.maker.publish("a", "shared", 1000)
        tenant, device = self.json("clients")[0]["tenant"], self.maker.device
        rows = self.json("buffers")
        self.assertEqual([list(row.values())[:-1] for row in rows],
                         [["a", tenant, device, "shared", 1000, True, 1],
                          ["b", tenant, device, "device", 3 << 20, True, 1],
                          ["c", tenant, device, "host", 1, False, 1]])
        for row in rows:
            self.assertEqual(list(row), KEYS)
            self.assertTrue(before <= row["published_ns"] <= time.time_ns())
        published = time.strftime("%F %T", time.localtime(rows[1]["published_ns"] // 10**9))
        table = self.xpuctl("buffers")
        self.assertRegex(table, rf"{tenant} +{device} +device +3.00 MiB +yes +1 +{published} +b\n")
        self.assertRegex(table, r"host +1 B +no +1 .* c\n\Z")

    def test_users_come_and_go_and_only_a_persistent_name_outlives_its_maker(self):
        self.maker.publish("brief", lifetime=WITH_MAKER)
        self.maker.publish("lasting")
        user = self.connect()
        user.open("lasting")
        self.assertEqual(self.column("users"), [1, 2])
        self.maker.close()
        wait_until(lambda: self.column("users") == [1], "the maker to let go")
        user.close()
        wait_until(lambda: self.column("users") == [0], "the user to let go")
        self.assertEqual(self.column("name"), ["lasting"])

    def test_removing_frees_the_name_and_leaves_a_user_its_memory(self):
        ctypes.memmove(self.maker.publish("a"), b"kept", 4)
        self.maker.publish("b", lifetime=WITH_MAKER)
        self.maker.publish("c")
        held = self.connect().open("a")
        self.assertEqual(self.xpuctl("buffers", "remove", "a", "b"), "")
        self.assertEqual(self.column("name"), ["c"])
        self.maker.close()
        self.assertEqual(ctypes.string_at(held, 4), b"kept")
        self.connect().publish("a")
        self.assertEqual(self.json("buffers", "remove", "c", "a"), {"removed": ["c", "a"]})
        self.assertEqual(self.json("buffers"), [])

    def test_a_refused_name_does_not_spare_the_others(self):
        self.maker.publish("a")
        self.maker.publish("b")
        errors = self.assert_refused(["buffers", "--json", "remove", "a", "absent", "b", "gone"],
                                     "absent", "gone", status=FAILED)
        self.assertEqual(len(errors.splitlines()), 2)
        self.assertEqual(self.json("buffers"), [])

    def test_a_tenant_can_be_named(self):
        self.maker.publish("a")
        tenant, = self.column("tenant")
        self.assertEqual(self.column("name", "--tenant", tenant), ["a"])
        self.assertEqual(self.json("buffers", "--tenant", "someone-else"), [])
        self.assertEqual(len(self.xpuctl("buffers", "--tenant=someone-else").splitlines()), 1)
        self.assert_refused(["buffers", "remove", "a", "--tenant", "someone-else"], "someone-else")
        self.xpuctl("--tenant", tenant, "buffers", "remove", "a")
        self.assertEqual(self.json("buffers"), [])

    def test_names_stay_text(self):
        shown = {'a"\033[2J\nb': r'a"\x1b[2J\x0ab', "%s%n, 'x'": "%s%n, 'x'", "=1+1": "=1+1",
                 "--json": "--json", "remove": "remove", "重み": "重み", "n" * 255: "n" * 255}
        for name in shown:
            self.maker.publish(name)
        self.assertEqual(self.column("name"), sorted(shown))
        self.assertTrue(self.xpuctl("buffers", "--json").isascii())
        self.assertEqual([line.split(maxsplit=9)[9]
                          for line in self.xpuctl("buffers").splitlines()[1:]],
                         [shown[name] for name in sorted(shown)])
        self.assertEqual(self.json("buffers", "remove", "--", *shown), {"removed": list(shown)})
        for name, text in shown.items():
            errors = self.assert_refused(["buffers", "remove", "--", name], text[:100])
            self.assertEqual(len(errors.splitlines()), 1)

    def test_an_impossible_name_is_refused(self):
        self.maker.publish("n" * 255)
        self.maker.publish("?")
        for name in "", "n" * 256, "n" * 100_000, "\udcff":
            with self.subTest(ascii(name[:8]), length=len(name)):
                self.assert_refused(["buffers", "remove", name])
        self.assertEqual(self.column("name"), ["?", "n" * 255])

    def test_usage_is_explained(self):
        self.assertIn("\n  buffers ", self.xpuctl("--help"))
        self.assertRegex(self.xpuctl("help", "buffers"),
                         r"(?s)remove NAME.*\n  --tenant T .*Examples:\n  xpuctl buffers")
        for words, cause in [(["buffers", "rm", "a"], "not 'rm'"),
                             (["buffers", "remove"], "remove NAME..."),
                             (["buffers", "--tenant"], "needs a value"),
                             (["status", "--tenant", "a"], "does not take the option --tenant")]:
            with self.subTest(words):
                self.assert_refused(words, cause, "xpuctl help", status=USAGE)

    def test_with_no_daemon_it_is_unreachable(self):
        socket = Path.cwd() / "absent.sock"
        for words in ["buffers"], ["buffers", "remove", "a"]:
            self.assert_refused([*words, "--socket", socket], str(socket), status=UNREACHABLE)


if __name__ == "__main__":
    main()
