"""A fresh Debian of the host's release in a folder, booted with its own systemd and no network."""

import os
import platform
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.xpuctl import DEADLINE_S, wait_until

RELEASE = platform.freedesktop_os_release()["VERSION_CODENAME"]
INSTALL_LIMIT_S = 900
NSPAWN = ["systemd-nspawn", "--quiet", "--register=no", "--keep-unit"]
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8", "HOME": "/root",
               "DEBIAN_FRONTEND": "noninteractive", "SYSTEMD_PAGER": ""}


def run(command, check=True, timeout=DEADLINE_S, **options):
    """Returns the finished process, with both its outputs in `stdout`."""
    process = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                             stderr=subprocess.STDOUT, encoding="utf-8", errors="replace",
                             timeout=timeout, **options)
    if check and process.returncode != 0:
        raise AssertionError(f"{command} exited with {process.returncode}:\n{process.stdout}")
    return process


def update_sources():
    """Returns the host's sources of updates, which bring other versions, as of bubblewrap."""
    targets = run(["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)",
                   "Created-By: Packages", "Origin: Debian"]).stdout.splitlines()
    lines = {f"deb {target} main\n" for target in targets
             if target.endswith((f" {RELEASE}-security", f" {RELEASE}-updates"))}
    if not lines:
        print("skipped Debian's updates: the host has no source for them")
    return "".join(sorted(lines))


class Machine:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="xpud-system-", dir="/var/tmp"))
        self.root = self.folder / "root"
        self.nspawn = None
        self.init = None

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def create(self, package, others):
        """Downloads what installing `package`, which becomes /root/xpud.deb, will need."""
        # In a namespace, so that none of its mounts can outlive it.
        run(["unshare", "--mount", "debootstrap", "--variant=minbase",
             "--include=systemd,systemd-sysv,dbus,libpam-systemd", RELEASE, self.root],
            timeout=INSTALL_LIMIT_S)
        self.path("/etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
        self.path("/etc/apt/apt.conf.d/lean").write_text('APT::Install-Recommends "false";\n')
        for name in ("hosts", "resolv.conf"):
            shutil.copy(f"/etc/{name}", self.path("/etc"))
        shutil.copy(package, self.path("/root/xpud.deb"))
        self.path("/etc/apt/sources.list.d/updates.list").write_text(update_sources())
        for words in (["update"], ["upgrade"],
                      ["install", "--download-only", "/root/xpud.deb", *others]):
            run(["unshare", "--mount", "chroot", self.root, "apt-get", "--yes", *words],
                timeout=INSTALL_LIMIT_S, env={**os.environ, **ENVIRONMENT})

    def find_init(self):
        if self.nspawn.poll() is not None:
            raise AssertionError(f"it did not boot:\n{(self.folder / 'console').read_text()}")
        pid = self.nspawn.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if os.path.exists(f"/proc/{child}/root/run/systemd/private") and \
                    os.path.samefile(f"/proc/{child}/root", self.root):
                return int(child)
        return None

    def boot(self):
        with open(self.folder / "console", "wb") as console:
            self.nspawn = subprocess.Popen(
                [*NSPAWN, "--boot", "--private-network", "--console=read-only",
                 "--capability=CAP_PERFMON", "-D", self.root],
                stdin=subprocess.DEVNULL, stdout=console, stderr=console)
        self.init = wait_until(self.find_init, "systemd to start")
        self.shell("systemctl is-system-running --wait", check=False)
        # nspawn covers parts of /proc, which a real machine does not, and no sandbox could then
        # mount its own. A spare /proc would do too, but would hide a unit that covers parts itself.
        # What would then change the host's kernel settings is masked first.
        self.shell("systemctl mask systemd-sysctl systemd-binfmt; "
                   "while cover=$(findmnt -Rnlo TARGET /proc | grep -vxm 1 /proc); do "
                   'umount -l "$cover"; done')

    def command(self, script, user):
        login = ["runuser", "--login", user, "-c"] if user else ["sh", "-c"]
        return ["nsenter", "--all", "--target", str(self.init), *login, f"set -e; {script}"]

    def shell(self, script, user=None, **options):
        return run(self.command(script, user), env=ENVIRONMENT, **options)

    def output(self, script, user=None):
        return self.shell(script, user).stdout.strip()

    def start(self, script, user=None):
        return subprocess.Popen(self.command(script, user), env=ENVIRONMENT, encoding="utf-8",
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT)

    def destroy(self):
        if self.nspawn and self.nspawn.poll() is None:
            os.kill(self.init or self.nspawn.pid, signal.SIGKILL)
            self.nspawn.wait()
        shutil.rmtree(self.folder)
