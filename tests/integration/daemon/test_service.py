"""The daemon under a stand-in for systemd: a socket that is passed, and what it reports."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

from harness.xpuctl import DEADLINE_S, DEVICE, FAILED, PREFIX, Case, main, wait_until

SOCKET = "x.sock"


class Service(Case):
    def setUp(self):
        super().setUp()
        self.manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.manager.bind("notify")
        self.manager.settimeout(DEADLINE_S)

    def listen(self, kind=socket.SOCK_SEQPACKET, name=SOCKET):
        listener = self.enterContext(socket.socket(socket.AF_UNIX, kind))
        listener.bind(str(Path.cwd() / name))
        listener.listen()
        return listener

    def activate(self, listener, *words, second=None, **variables):
        environment = {**os.environ, "LISTEN_FDS": "1", "NOTIFY_SOCKET": f"{Path.cwd()}/notify",
                       "XDG_CONFIG_HOME": str(Path.cwd()), **variables}
        script = 'LISTEN_PID=$$ exec "$@" 3<&0 </dev/null'
        if second:
            script += " 4<&1 >/dev/null"
            environment["LISTEN_FDS"] = "2"
        return self.start("-c", script, "sh", PREFIX / "bin/xpud",
                          "--state-dir", "state", "--metrics", "off", "--config", "/dev/null",
                          *(["--drivers", "cpu"] if DEVICE == "cpu" else []), *words,
                          program="sh", stdin=listener, stdout=second or subprocess.PIPE,
                          env=environment)

    def expect(self, start):
        """Returns the next line of a notification that starts so."""
        def search_next():
            lines = self.manager.recv(4096).decode().split("\n")
            return next((line for line in lines if line.startswith(start)), None)
        # The socket's own timeout never passes while a watchdog is being fed.
        return wait_until(search_next, f"a notification of {start!r}")

    def stop(self, daemon):
        daemon.terminate()
        self.expect("STOPPING=1")
        self.finish(daemon)

    def test_a_client_that_comes_between_two_daemons_is_served_by_the_second(self):
        listener = self.listen()
        first = self.activate(listener)
        self.expect("READY=1")
        self.stop(first)
        client = self.start("--socket", SOCKET, "--json", "status")
        second = self.activate(listener)
        status = json.loads(self.finish(client)[0])
        self.assertEqual(status["pid"], second.pid)
        self.stop(second)

    def test_the_socket_for_containers_is_known_by_its_name_in_either_place(self):
        Path("xpud.conf").write_text("[access]\nusers = 54321\n")
        host, containers = self.listen(), self.listen(name="containers.sock")
        for first, second, names in ((host, containers, "xpud.socket:containers"),
                                     (containers, host, "containers:xpud.socket")):
            daemon = self.activate(first, "--config", "xpud.conf", second=second,
                                   LISTEN_FDNAMES=names)
            self.expect("READY=1")
            self.assertEqual(self.json("--socket", SOCKET, "status")["pid"], daemon.pid)
            refusal = self.finish(self.start("--socket", "containers.sock", "status"), FAILED)[1]
            self.assertRegex(refusal, "may not use it|and no container")
            self.stop(daemon)

    def test_two_sockets_for_the_host_are_refused(self):
        daemon = self.activate(self.listen(), second=self.listen(name="other.sock"))
        self.assertIn("too many sockets", self.finish(daemon, FAILED)[1])

    def test_it_reports_its_clients_a_reload_and_that_it_lives(self):
        daemon = self.activate(self.listen(), WATCHDOG_USEC="200000")
        self.expect("STATUS=Serving 0 clients on ")
        self.expect("READY=1")
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(SOCKET)
            self.expect("STATUS=Serving 1 client on ")
        daemon.send_signal(signal.SIGHUP)
        for word in ("RELOADING=1", "READY=1", "WATCHDOG=1", "WATCHDOG=1"):
            self.assertEqual(self.expect(word), word)
        self.stop(daemon)

    def test_a_reload_during_start_up_does_not_pass_for_readiness(self):
        library = "libraries/libze_loader.so.1"
        os.mkdir("libraries")
        os.mkfifo(library)
        folders = [f"{Path.cwd()}/libraries", *filter(None, [os.getenv("LD_LIBRARY_PATH")])]
        daemon = self.activate(self.listen(), "--drivers", "cpu",
                               LD_LIBRARY_PATH=":".join(folders))
        with open(library, "wb"):  # the backend is loading it, and waits for its first byte
            daemon.send_signal(signal.SIGHUP)
            self.assertTrue(any("reloaded" in line for line in daemon.stderr))
            daemon.terminate()
            self.assertEqual(self.expect(""), "STOPPING=1")
        self.finish(daemon)

    def test_the_cause_of_a_failed_start_stays_one_line(self):
        daemon = self.activate(self.listen(), "--config", "absent\nREADY=1")
        self.assertRegex(self.expect("STATUS="), r"^STATUS=Cannot start: .*absent\\x0aREADY=1")
        self.finish(daemon, FAILED)

    def test_a_socket_that_it_cannot_use_is_refused_and_left(self):
        for kind, words, variables, cause in (
                (socket.SOCK_STREAM, [], {}, "ListenSequentialPacket="),
                (socket.SOCK_SEQPACKET, ["--socket", "other"], {}, "--socket is other"),
                (socket.SOCK_SEQPACKET, [], {"LISTEN_FDNAMES": "containers"}, "xpud.socket too"),
                (socket.SOCK_SEQPACKET, [], {"LISTEN_FDS": "x"}, "cannot take the socket")):
            daemon = self.activate(self.listen(kind), *words, **variables)
            self.assertIn(cause, self.finish(daemon, FAILED)[1])
            os.remove(SOCKET)

    def test_a_journal_that_standard_error_does_not_lead_to_gets_nothing(self):
        process = subprocess.run([PREFIX / "bin/xpud", "--config", "absent", "--check-config"],
                                 env={**os.environ, "JOURNAL_STREAM": "1:1"}, encoding="utf-8",
                                 stderr=subprocess.PIPE)
        self.assertRegex(process.stderr, "^xpud: error: .*absent")


if __name__ == "__main__":
    main()
