"""A client that knows only docs/protocol.md and proto/xpud.proto: no libxpud, and no ring."""

import fcntl
import importlib
import mmap
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import unittest

from harness.xpuctl import DEADLINE_S, DEVICE, PREFIX, Case, main, needs_compiler, wait_until

PACKET_BYTES = 64 * 1024
PACKET_FDS = 4
pb = None  # the schema's module, once compile_schema has run


def compile_schema():
    global pb
    if pb:
        return
    if not shutil.which("protoc"):
        raise unittest.SkipTest("not installed: protoc")
    try:
        importlib.import_module("google.protobuf")
    except ImportError:
        raise unittest.SkipTest("not installed: Python's protobuf package") from None
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["protoc", f"-I{PREFIX}/tests/proto", f"--python_out={folder}",
                        "xpud.proto"], check=True)
        sys.path.insert(0, folder)
        pb = importlib.import_module("xpud_pb2")
        sys.path.remove(folder)


# ---- The client ----

class Refused(Exception):
    def __init__(self, answer):
        super().__init__(answer.failure.message)
        self.code = answer.failure.code
        self.answer = answer


def receive(channel, message_type):
    """Returns a message and its descriptors."""
    packet, fds, _, _ = socket.recv_fds(channel, PACKET_BYTES, PACKET_FDS)
    if not packet:
        raise ConnectionError("the socket was closed")
    if packet == b"\0":
        with open(fds.pop(), "rb") as spill:
            spill.seek(0)
            packet = spill.read()
    return message_type.FromString(packet), fds


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(DEADLINE_S)
        self.socket.connect(str(path))
        self.last_id = 0

    def close(self):
        self.socket.close()

    def ask(self, fds=(), **body):
        """Returns the reply and its descriptors. With one request at a time, it is the next."""
        self.last_id += 1
        socket.send_fds(self.socket, [pb.Request(id=self.last_id, **body).SerializeToString()], fds)
        reply, reply_fds = receive(self.socket, pb.Reply)
        if reply.HasField("failure"):
            raise Refused(reply)
        if reply.id != self.last_id:
            raise ConnectionError(f"reply {reply.id} came for request {self.last_id}")
        return reply, reply_fds

    def call(self, fds=(), **body):
        return self.ask(fds, **body)[0]

    def lease(self, context, kind, size):
        """Returns the slab and its mapping, which is None for device memory."""
        reply, fds = self.ask(lease_slab=pb.LeaseSlab(context=context, kind=kind, size=size))
        if not fds:
            return reply.slab, None
        with open(fds[0], "r+b") as memfd:
            return reply.slab, mmap.mmap(memfd.fileno(), reply.slab.size, mmap.MAP_SHARED)

    def load(self, context, path, text):
        source = pb.ModuleSource(main=pb.SourceFile(path=path, content=text.encode()))
        with open(os.memfd_create("module", os.MFD_ALLOW_SEALING), "wb") as memfd:
            memfd.write(source.SerializeToString())
            memfd.flush()
            fcntl.fcntl(memfd, fcntl.F_ADD_SEALS,
                        fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK)
            return self.call([memfd.fileno()], load_module=pb.ContextHandle(context=context)).module

    def open_queue(self, context):
        queue = socket.socket(fileno=self.ask(open_queue=pb.OpenQueue(context=context))[1][0])
        queue.settimeout(DEADLINE_S)
        return queue


def run(queue, **job):
    """Submits a job, and returns its completion."""
    queue.send(pb.Job(**job).SerializeToString())
    completion = receive(queue, pb.QueueMessage)[0].completion
    if completion.HasField("failure"):
        raise Refused(completion)
    return completion


# ---- Its tests ----

SCALE = "kernel void scale(global float *x, float factor) { x[get_global_id(0)] *= factor; }"


def is_under_test(device):
    return (DEVICE in (device.properties.device_type, str(device.index)) or
            len(DEVICE) > 3 and device.uuid.hex().startswith(DEVICE.replace("-", "").lower()))


class PythonClient(Case):
    def setUp(self):
        compile_schema()
        super().setUp()
        self.client = self.connect()
        hello = pb.Hello(protocol_version=2, program="no-libxpud")
        self.welcome = self.client.call(hello=hello).welcome
        devices = self.client.call(list_devices=pb.Empty()).devices.devices
        self.device = next(filter(is_under_test, devices))
        opening = pb.OpenContext(device=self.device.index)
        self.context = self.client.call(open_context=opening).context.context

    def connect(self):
        client = Client(self.daemon.socket)
        self.addCleanup(client.close)
        return client

    def open_queue(self):
        return self.enterContext(self.client.open_queue(self.context))

    def lease(self, kind):
        slab, memory = self.client.lease(self.context, kind, 4000)
        return slab, None if memory is None else self.enterContext(memory)

    def refusal(self, code, function, *arguments, **keywords):
        with self.assertRaises(Refused) as caught:
            function(*arguments, **keywords)
        self.assertEqual(pb.Code.Name(caught.exception.code), code, caught.exception)
        return caught.exception

    def test_it_is_welcomed_and_sees_the_device(self):
        self.assertEqual(self.welcome.protocol_version, 2)
        self.assertEqual((len(self.device.uuid), self.device.state), (16, "ready"))
        self.assertGreater(self.device.properties.max_work_group_size, 0)
        clients = self.client.call(get_status=pb.Empty()).status.clients
        self.assertNotIn(self.welcome.client, [client.id for client in clients])
        self.assertIn("no-libxpud", self.xpuctl("clients"))

    @needs_compiler
    def test_a_kernel_changes_mapped_memory(self):
        slab, memory = self.lease(pb.MEMORY_SHARED)
        struct.pack_into("<1000f", memory, 256, *range(1000))
        module = self.client.load(self.context, "scale.cl", SCALE)
        self.assertEqual([(param.name, param.kind) for param in module.kernels[0].params],
                         [("x", pb.ARG_POINTER), ("factor", pb.ARG_VALUE)])

        launch = pb.Launch(module=module.module, kernel=0, **{"global": [1000]},
                           arg_kinds=[pb.ARG_POINTER, pb.ARG_VALUE],
                           arg_types=[pb.TYPE_UNKNOWN, pb.TYPE_F32], arg_sizes=[8, 4],
                           arg_data=struct.pack("<Qf", slab.address + 256, 2.5))
        completion = run(self.open_queue(), launch=launch)
        self.assertEqual((completion.sequence, completion.measured), (1, True))
        self.assertEqual(struct.unpack_from("<1001f", memory, 256),
                         (*(2.5 * i for i in range(1000)), 0))

        memory.close()
        for body in ({"unload_module": pb.UnloadModule(context=self.context, module=module.module)},
                     {"return_slab": pb.ReturnSlab(context=self.context, address=slab.address)},
                     {"close_context": pb.ContextHandle(context=self.context)}):
            self.assertIsNone(self.client.call(**body).WhichOneof("body"))

    def test_device_memory_is_reached_by_copying(self):
        device_slab, no_memory = self.lease(pb.MEMORY_DEVICE)
        host_slab, memory = self.lease(pb.MEMORY_HOST)
        self.assertIsNone(no_memory)
        self.assertEqual(host_slab.size, 2 << 20)
        queue = self.open_queue()
        run(queue, fill=pb.Fill(destination=device_slab.address, size=8, pattern=b"xpud"))
        copy = pb.Copy(destination=host_slab.address, source=device_slab.address, size=10)
        self.assertEqual(run(queue, copy=copy).sequence, 2)
        self.assertEqual(memory[:10], b"xpudxpud\0\0")

    def test_a_reply_too_large_for_a_packet_is_spilled(self):
        slab, _ = self.lease(pb.MEMORY_DEVICE)
        queue = self.open_queue()
        labels = [f"{i:063}" for i in range(1000)]
        for label in labels:
            run(queue, fill=pb.Fill(destination=slab.address, size=1, pattern=b"x"), label=label)

        def whole_history():
            request = pb.ListJobs(limit=10000, filter=pb.JobFilter(client=self.welcome.client))
            reply = self.client.call(list_jobs=request)
            return reply if len(reply.jobs.jobs) == len(labels) else None

        reply = wait_until(whole_history, "the history to have every job")
        self.assertGreater(reply.ByteSize(), PACKET_BYTES)
        self.assertEqual([job.label for job in reversed(reply.jobs.jobs)], labels)

    def test_a_refused_request_leaves_the_connection_working(self):
        refusal = self.refusal("NO_DEVICE", self.client.call,
                               open_context=pb.OpenContext(device=999))
        self.assertIn("999", str(refusal))
        self.refusal("UNSUPPORTED", self.client.call)
        self.assertEqual(run(self.open_queue(), marker=pb.Empty()).sequence, 1)

    @needs_compiler
    def test_a_failed_build_comes_with_its_log(self):
        refusal = self.refusal("BUILD_FAILED", self.client.load, self.context, "typo.cl",
                               SCALE.replace("*= factor", "*= fctor"))
        self.assertRegex(refusal.answer.module.build_log, "typo.cl:1:.*fctor")

    def test_a_bad_job_stops_its_queue_and_no_other(self):
        slab, _ = self.lease(pb.MEMORY_DEVICE)
        queue = self.open_queue()
        too_long = pb.Fill(destination=slab.address, size=slab.size + 1, pattern=b"x")
        self.refusal("BAD_POINTER", run, queue, fill=too_long)
        self.refusal("CANCELLED", run, queue, marker=pb.Empty())
        self.assertEqual(run(self.open_queue(), marker=pb.Empty()).sequence, 1)

    def test_a_request_before_hello_ends_the_connection(self):
        hasty = self.connect()
        refusal = self.refusal("PROTOCOL", hasty.call, list_devices=pb.Empty())
        self.assertEqual(refusal.answer.id, 0)
        self.assertRaises(ConnectionError, receive, hasty.socket, pb.Reply)


if __name__ == "__main__":
    main()
