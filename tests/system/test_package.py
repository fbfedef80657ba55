"""The Debian package and its service, as an administrator and two users meet them."""

import json
import os
import re
import shlex
import unittest
from pathlib import Path

from machine import INSTALL_LIMIT_S, Machine
from harness.xpuctl import DEADLINE_S, FAILED, UNREACHABLE, code_blocks, main, wait_until

CONFIG = "/etc/xpud/xpud.conf"
CAP_PERFMON = f"{1 << 38:016x}"
CONTAINER_SOCKET = "/run/xpud/containers/xpud.sock"
HOME = "/home/member"
SPIN = "kernel void spin(global volatile int *x) { while (!*x); }"
GREET = r'kernel void greet(void) { printf("<0>hello \033\n"); }'
RUN_GREET = """#include <xpud.h>
int main(void)
{
    xpud_context *context;
    xpud_queue *queue;
    xpud_module *module;
    const xpud_kernel *greet;
    const xpud_range range = {.dimensions = 1, .global = {1}};
    return xpud_open(0, &context) || xpud_queue_open(context, 0, &queue) ||
           xpud_module_load_file(context, "greet.cl", 0, &module) ||
           xpud_module_find_kernel(module, "greet", &greet) ||
           xpud_launch(queue, greet, &range, 0, 0, 0) || xpud_queue_wait(queue, XPUD_FOREVER);
}
"""

machine = Machine()


def page(name):
    return machine.path(f"/usr/share/doc/xpud/docs/{name}").read_text(encoding="utf-8")


def setUpModule():
    unittest.addModuleCleanup(machine.destroy)
    package, = Path(os.environ["BUILD"]).glob("xpud_*.deb")
    tools = ["gcc", "libc6-dev", "pkgconf", "clinfo"]
    machine.create(package, tools)
    machine.boot()
    # By itself first, so that a dependency that it lacks shows.
    machine.shell("apt-get install --yes /root/xpud.deb", timeout=INSTALL_LIMIT_S)
    machine.shell("systemctl start xpud && xpuctl doctor")
    machine.shell(f"apt-get install --yes {' '.join(tools)}", timeout=INSTALL_LIMIT_S)
    machine.shell("useradd -m -G xpud member; useradd -m outsider")
    tutorial = page("tutorial.md")
    for name, language in (("tutorial.c", "c"), ("tutorial.cl", "opencl")):
        machine.path(f"{HOME}/{name}").write_text("".join(code_blocks(tutorial, language)))
    machine.path(f"{HOME}/spin.cl").write_text(SPIN)
    machine.shell(code_blocks(tutorial, "sh")[0], "member")


def unit(key, name="xpud.service"):
    return machine.output(f"systemctl show --value -p {key} {name}")


def xpuctl(words, user=None):
    return json.loads(machine.output(f"xpuctl --json {words}", user))


def journal(*matches):
    lines = machine.output(f"journalctl --sync; journalctl -u xpud -o json {' '.join(matches)}")
    return [json.loads(line) for line in lines.splitlines()]


def http_get(route, user):
    request = f"exec 3<>/dev/tcp/127.0.0.1/9477; printf 'GET {route} HTTP/1.0\\r\\n\\r\\n' >&3"
    return machine.output(f"bash -c {shlex.quote(request + '; cat <&3')}", user)


def container(*files):
    """The start of a command that runs with only what the CDI specification mounts, and `files`."""
    device, = json.loads(machine.path("/etc/cdi/xpud.json").read_text())["devices"]
    mounts = [(mount["hostPath"], mount["containerPath"])
              for mount in device["containerEdits"]["mounts"]]
    mounts += [(path, path) for path in files]
    return "bwrap --unshare-all " + " ".join(f"--ro-bind {a} {b}" for a, b in mounts)


class Service(unittest.TestCase):
    def setUp(self):
        self.config = machine.path(CONFIG).read_text()
        self.addCleanup(machine.shell, "systemctl try-reload-or-restart xpud")
        self.addCleanup(machine.path(CONFIG).write_text, self.config)
        machine.shell("systemctl reset-failed; systemctl start xpud")

    def run_tutorial(self):
        self.assertIn("all correct", machine.output("./tutorial", "member"))

    def stored_jobs(self):
        """Runs the tutorial, and returns its rows once they are in the file."""
        label = self.id().split(".")[-1][:60]
        machine.shell(f"XPUD_LABEL={label} ./tutorial", "member")
        words = f"jobs --label {label}"
        wait_until(lambda: len(xpuctl(f"{words} --database /var/lib/xpud")) == 3, "its rows")
        return words, xpuctl(words)

    def wait_for_next_daemon(self, pid):
        wait_until(lambda: unit("MainPID") not in (pid, "0") and unit("SubState") == "running",
                   "the service to come back")

    def test_it_runs_unprivileged_and_sandboxed(self):
        status = xpuctl("status")
        self.assertTrue(status["healthy"] and status["sandboxed"], status)
        self.assertEqual(str(status["pid"]), unit("MainPID"))
        process = machine.output(f"cat /proc/{status['pid']}/status")
        self.assertRegex(process, rf"Uid:\t{machine.output('id -u xpud')}\t")
        self.assertIn(f"CapBnd:\t{CAP_PERFMON}", process)
        groups = re.search(r"Groups:\t(.*)", process)[1].split()
        for group in ("render", "video"):
            self.assertIn(machine.output(f"getent group {group}").split(":")[2], groups)
        wait_until(lambda: unit("StatusText") == "Serving 0 clients on 1 device", "its status")

    def test_the_monitor_has_the_capability_for_sensors_and_a_worker_has_none(self):
        self.run_tutorial()
        worker, = [row for row in xpuctl("status")["workers"] if row["tenant"] == "member"]
        self.assertIn(f"CapPrm:\t{0:016x}", machine.output(f"cat /proc/{worker['pid']}/status"))
        pid = unit("MainPID")
        children = machine.output(f"cat /proc/{pid}/task/{pid}/children").split()
        states = [machine.shell(f"cat /proc/{child}/status", check=False).stdout
                  for child in children]
        monitor, = [state for state in states if "Name:\txpud-monitor" in state]
        self.assertIn(f"CapEff:\t{CAP_PERFMON}", monitor)
        self.assertIn("perf_event_open", unit("SystemCallFilter").split())

    def test_the_units_are_sound_and_score_as_the_manual_says(self):
        self.assertEqual(machine.output("systemd-analyze --man=no verify xpud.service xpud.socket "
                                        "xpud-containers.socket"), "")
        score = re.search(r"level for xpud.service: ([\d.]+)",
                          machine.output("systemd-analyze security xpud.service"))[1]
        self.assertEqual(re.findall(r"\*\*([\d.]+)\*\*", page("install.md")), [score])

    def test_a_member_is_served_and_counted_but_cannot_read_the_state(self):
        self.run_tutorial()
        self.assertRegex(http_get("/metrics", "member"),
                         r'\nxpud_jobs_total\{[^}]*tenant="member"[^}]*\} [1-9]')
        self.assertIn(" 200 ", http_get("/healthz", "outsider"))
        self.assertIn("Permission denied",
                      machine.shell("ls /var/lib/xpud", "member", check=False).stdout)

    def test_opencl_finds_the_platform(self):
        self.assertRegex(machine.output("clinfo --list", "member"), r"xpud\n.*Device #0")

    def test_an_outsider_is_told_what_to_do_and_that_works(self):
        machine.shell("useradd -m newcomer")
        refused = machine.shell("xpuctl status", "newcomer", check=False)
        self.assertEqual(refused.returncode, FAILED)
        self.assertIn("log in again", refused.stdout)
        advice = re.search(r"'sudo (usermod .*)'", refused.stdout)[1]
        machine.shell(f"USER=newcomer; {advice}")
        self.assertTrue(xpuctl("status", "newcomer")["healthy"])

    def test_a_client_starts_it(self):
        machine.shell("systemctl stop xpud")
        self.assertEqual(unit("ActiveState"), "inactive")
        self.run_tutorial()
        self.assertEqual(unit("ActiveState"), "active")

    def test_it_comes_back_from_kill_9_with_its_history(self):
        words, jobs = self.stored_jobs()
        pid = unit("MainPID")
        machine.shell(f"kill -9 {pid}")
        self.wait_for_next_daemon(pid)
        self.assertEqual(xpuctl(words), jobs)
        self.run_tutorial()

    def test_the_watchdog_replaces_a_daemon_that_hangs(self):
        drop_in = "/run/systemd/system/xpud.service.d"
        self.addCleanup(machine.shell,
                        f"rm -r {drop_in}; systemctl daemon-reload; systemctl restart xpud")
        machine.shell(f"mkdir {drop_in}; printf '[Service]\\nWatchdogSec=4\\n' >{drop_in}/a.conf; "
                      "systemctl daemon-reload; systemctl restart xpud")
        pid, fed = unit("MainPID"), unit("WatchdogTimestampMonotonic")
        wait_until(lambda: unit("WatchdogTimestampMonotonic") != fed, "a feeding")
        self.assertEqual(unit("MainPID"), pid)
        machine.shell(f"kill -STOP {pid}")
        self.wait_for_next_daemon(pid)
        self.assertTrue(journal("UNIT_RESULT=watchdog"))

    def test_a_reload_applies_a_good_file_and_refuses_a_bad_one(self):
        pid = unit("MainPID")
        self.run_tutorial()
        machine.path(CONFIG).write_text("[limits]\nmemory = 2M\n")
        machine.shell("systemctl reload xpud")

        def is_limited():
            return "limit" in machine.shell("./tutorial", "member", check=False).stdout
        wait_until(is_limited, "the limit")

        machine.path(CONFIG).write_text("[limits]\nmemroy = 8G\n")
        self.assertNotEqual(machine.shell("systemctl reload xpud", check=False).returncode, 0)
        errors = journal("PRIORITY=3", "SYSLOG_IDENTIFIER=xpud")
        self.assertIn(f"{CONFIG}:2: unknown key", errors[-1]["MESSAGE"])
        self.assertTrue(is_limited())

        machine.path(CONFIG).unlink()
        machine.shell("systemctl reload xpud")
        wait_until(lambda: not is_limited(), "the defaults")
        self.run_tutorial()
        self.assertEqual(unit("MainPID"), pid)

    def test_a_restart_bounds_an_endless_job_and_serves_those_who_waited(self):
        spinner = self.enterContext(machine.start(
            "xpuctl run spin.cl spin --label spin --global 1 out:i4:1=x.npy", "member"))
        wait_until(lambda: xpuctl("jobs --label spin"), "its output to be zeroed")
        machine.shell("systemctl restart --no-block xpud")
        wait_until(lambda: unit("StatusText") == "Waiting for submitted jobs", "the drain")
        waiting = [self.enterContext(machine.start(command, "member"))
                   for command in ("./tutorial", "clinfo --list")]
        self.assertEqual(unit("ActiveState"), "deactivating")
        self.assertIn("kernel spin failed", spinner.communicate(timeout=DEADLINE_S)[0])
        self.assertIn("all correct", waiting[0].communicate(timeout=DEADLINE_S)[0])
        self.assertRegex(waiting[1].communicate(timeout=DEADLINE_S)[0], r"xpud\n.*Device #0")
        self.assertFalse(journal("UNIT_RESULT=timeout"))

    def test_a_lost_worker_is_found_in_the_journal_by_its_fields(self):
        self.run_tutorial()
        worker, = [row for row in xpuctl("status")["workers"] if row["tenant"] == "member"]
        machine.shell(f"kill -9 {worker['pid']}")
        entries = wait_until(lambda: journal("XPUD_TENANT=member", "XPUD_ERROR=device_fault"), "it")
        self.assertEqual((entries[-1]["XPUD_DEVICE"], entries[-1]["PRIORITY"]), ("0", "4"))
        self.assertIn("SIGKILL", entries[-1]["MESSAGE"])

    def test_a_kernels_text_is_in_the_journal_under_its_tenant(self):
        machine.path(f"{HOME}/greet.cl").write_text(GREET)
        machine.path(f"{HOME}/greet.c").write_text(RUN_GREET)
        machine.shell("cc greet.c -o greet $(pkg-config --cflags --libs xpud); ./greet", "member")
        entries = wait_until(lambda: [entry for entry in journal("XPUD_OUTPUT_OF=xpud-worker")
                                      if "hello" in entry["MESSAGE"]], "its line")
        self.assertEqual((entries[0]["XPUD_TENANT"], entries[0]["PRIORITY"]), ("member", "6"))
        self.assertRegex(entries[0]["MESSAGE"], r"\(tenant member, device 0\): <0>hello \\x1b$")

    def test_a_client_needs_only_what_the_cdi_specification_mounts(self):
        box = container("/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6",
                        "/lib/x86_64-linux-gnu/libOpenCL.so.1", "/usr/bin/clinfo",
                        f"{HOME}/tutorial", f"{HOME}/tutorial.cl")
        self.assertIn("all correct", machine.output(f"{box} ./tutorial", "member"))
        self.assertRegex(machine.output(f"{box} clinfo --list", "member"), r"xpud\n.*Device #0")

    def test_a_containers_root_administers_nothing(self):
        words, jobs = self.stored_jobs()
        box = container("/lib64", "/lib/x86_64-linux-gnu", "/usr/bin/xpuctl")
        self.assertEqual(json.loads(machine.output(f"{box} xpuctl --json {words}")), [])
        self.assertEqual(json.loads(machine.output(f"{box} xpuctl --json status"))["workers"], [])
        machine.path(CONFIG).write_text("[access]\nusers = member\n")
        machine.shell("systemctl reload xpud")
        wait_until(lambda: "user 0 may not use it" in
                   machine.shell(f"{box} xpuctl status", check=False).stdout, "the refusal")
        self.assertEqual(xpuctl(words), jobs)

    def test_the_socket_for_containers_starts_it_stops_with_the_other_and_can_be_masked(self):
        machine.shell(f"systemctl stop xpud; xpuctl --socket {CONTAINER_SOCKET} status")
        machine.shell("systemctl stop xpud.socket")
        wait_until(lambda: unit("ActiveState", "xpud-containers.socket") == "inactive", "its stop")
        self.addCleanup(machine.shell, "systemctl unmask xpud-containers.socket; "
                                       "systemctl stop xpud; systemctl start xpud")
        machine.shell("systemctl mask xpud-containers.socket; systemctl start xpud")
        self.run_tutorial()
        refused = machine.shell(f"xpuctl --socket {CONTAINER_SOCKET} status", check=False)
        self.assertEqual(refused.returncode, UNREACHABLE)

        # As in an upgrade from a release that had no such socket.
        machine.shell("systemctl unmask xpud-containers.socket; dpkg -i /root/xpud.deb")
        self.assertTrue(xpuctl(f"--socket {CONTAINER_SOCKET} status")["healthy"])

    def test_a_user_outside_the_group_can_run_a_daemon_of_their_own(self):
        uid = machine.output("id -u outsider")
        machine.shell(f"systemctl start user@{uid}")
        self.addCleanup(machine.shell, f"systemctl stop user@{uid}")
        session = f"export XDG_RUNTIME_DIR=/run/user/{uid};"
        status = json.loads(machine.output(
            f"{session} systemctl --user start xpud; systemctl --user reload xpud; "
            "xpuctl doctor >/dev/null; xpuctl status --json", "outsider"))
        self.assertEqual(status["socket"], f"/run/user/{uid}/xpud/xpud.sock")

    def test_reinstalling_and_removing_keep_the_history_and_the_configuration(self):
        words, jobs = self.stored_jobs()
        edited = self.config + "# an administrator's line\n"
        machine.path(CONFIG).write_text(edited)

        def install_and_check():
            machine.shell("dpkg -i /root/xpud.deb")
            self.assertEqual(unit("ActiveState"), "active")
            self.assertEqual(xpuctl(words), jobs)
            self.assertEqual(xpuctl(f"--socket {CONTAINER_SOCKET} {words}"), [])
            self.run_tutorial()

        pid, socket = unit("MainPID"), unit("InvocationID", "xpud.socket")
        install_and_check()
        self.assertNotEqual(unit("MainPID"), pid)
        self.assertEqual(unit("InvocationID", "xpud.socket"), socket)

        machine.shell("dpkg --remove xpud")
        self.assertEqual(unit("ActiveState"), "inactive")
        self.assertEqual(unit("ActiveState", "xpud-containers.socket"), "inactive")
        self.assertFalse(machine.path("/usr/bin/xpud").exists())
        install_and_check()
        self.assertEqual(machine.path(CONFIG).read_text(), edited)

        machine.shell("dpkg --purge xpud")
        self.assertFalse(machine.path(CONFIG).exists())
        install_and_check()
        self.assertEqual(unit("UnitFileState"), "enabled")


if __name__ == "__main__":
    main()
