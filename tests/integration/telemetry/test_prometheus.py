"""The files of systemd/monitoring, against a real Prometheus that scrapes two daemons."""

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from harness.xpuctl import BASIC, DEADLINE_S, DEVICE, PREFIX, XPUCTL, Daemon, main, wait_until

TOOL_PATH = f"{PREFIX}/tools:{os.environ.get('PATH', '')}"
PROMETHEUS = shutil.which("prometheus", path=TOOL_PATH)
PROMTOOL = shutil.which("promtool", path=TOOL_PATH)
CHECKOUT = next((path for path in PREFIX.parents if (path / "systemd/monitoring").is_dir()), None)

# The monitor has to see the staged sensors. The name needs every escape that a tenant's can.
TENANT = 'a "b", \\c'
CONFIG = f"[daemon]\nsandbox = off\n[tenant '{TENANT}']\nusers = {os.geteuid()}\nmemory = 1G\n"

SELECTOR = re.compile(r"\b((?:xpud_\w+|hw_\w+|up)\b(?:\{[^}]*\})?)")
LABEL_LIST = re.compile(r"\b(?:by|on|group_left) ?\(([^)]*)\)")
THRESHOLD = re.compile(r" (==|>) [\d.]+$")

# The CPU's driver lists no processes, and a tenant that is alone has no share.
ONLY_ON_A_GPU = re.compile(r"xpud_other_\w+")
IF_COMPETING = re.compile(r" / \(rate\(xpud_share_competed_seconds_total.*\) > 0\)$")


def setUpModule():
    if not PROMETHEUS or not PROMTOOL:
        raise unittest.SkipTest("there is no Prometheus; .ci/fetch-prometheus gets it")
    if not CHECKOUT:
        raise unittest.SkipTest("this build is not inside a checkout")
    if DEVICE != "cpu":
        raise unittest.SkipTest("sensors are staged on the CPU device only")


def shipped(name):
    return CHECKOUT / "systemd/monitoring" / name


def get(address, path, **parameters):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://{address}{path}?{urllib.parse.urlencode(parameters)}"
    try:
        with opener.open(url, timeout=DEADLINE_S) as reply:
            return reply.read().decode()
    except urllib.error.HTTPError as error:
        raise AssertionError(f"{path} {parameters}: {error.read().decode()}") from None


def stage_sensors(root):
    """Every sensor of the CPU device, with counters that follow the clock."""
    ticks = int(time.monotonic() * 100)
    files = {
        "proc/stat": f"cpu  {ticks} 0 0 {ticks} 0 0 0 0 0 0",
        "proc/meminfo": "MemTotal: 4000 kB\nMemAvailable: 3000 kB",
        "sys/class/hwmon/hwmon0/name": "coretemp",
        "sys/class/hwmon/hwmon0/temp1_input": 50000,
        "sys/class/powercap/intel-rapl:0/name": "package-0",
        "sys/class/powercap/intel-rapl:0/energy_uj": ticks * 100000,
        "sys/class/powercap/intel-rapl:0/max_energy_range_uj": 2**62,
        "sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq": 2000000,
        "sys/devices/system/edac/mc/mc0/ce_count": 0,
        "sys/devices/system/edac/mc/mc0/ue_count": 0,
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "next").write_text(f"{content}\n")
        (root / "next").replace(root / name)


def work(host):
    subprocess.run([XPUCTL, "--socket", host.socket, "run", BASIC, "increment", "--global", "4",
                    f"out:u4:4={host.folder}/out.npy"],
                   check=True, stdout=subprocess.DEVNULL, timeout=DEADLINE_S)


class Prometheus:
    def __init__(self, folder, targets):
        """With the shipped configuration, but for whom it scrapes and how often."""
        config, count = re.subn(r"targets: .*", f"targets: {json.dumps(targets)}",
                                shipped("prometheus.yml").read_text())
        if count != 1:
            raise ValueError("the configuration should have one list of targets")
        (folder / "prometheus.yml").write_text(re.sub(r"(_interval:) .*", r"\1 500ms", config))
        shutil.copy(shipped("alerts.yml"), folder)
        self.log = folder / "prometheus.log"
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(
                [PROMETHEUS, "--config.file", folder / "prometheus.yml", "--storage.tsdb.path",
                 folder / "data", "--web.listen-address", "127.0.0.1:0"],
                stdin=subprocess.DEVNULL, stderr=log)

    def find_address(self):
        log = self.log.read_text()
        if self.process.poll() is not None:
            raise RuntimeError(f"Prometheus ended:\n{log}")
        found = re.search(r'msg="Listening on" address=(127\.0\.0\.1:\d+)', log)
        self.address = found and "ready to receive" in log and found[1]
        return self.address

    def stop(self):
        self.process.kill()
        self.process.wait()

    def api(self, path, **parameters):
        return json.loads(get(self.address, f"/api/v1/{path}", **parameters))["data"]

    def query(self, expression, **parameters):
        return self.api("query", query=expression, **parameters)["result"]


class Promtool(unittest.TestCase):
    def test_the_files_are_valid_and_the_alerts_pass_their_unit_tests(self):
        for words in (["check", "config", shipped("prometheus.yml")],
                      ["check", "rules", shipped("alerts.yml")],
                      ["test", "rules", CHECKOUT / "tests/monitoring/alerts_test.yml"]):
            result = subprocess.run([PROMTOOL, *words], capture_output=True, text=True)
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_every_alert_has_a_unit_test(self):
        tests = (CHECKOUT / "tests/monitoring/alerts_test.yml").read_text()
        self.assertCountEqual(re.findall(r"alert: (\w+)", shipped("alerts.yml").read_text()),
                              set(re.findall(r"alertname: (\w+)", tests)))


class TwoHosts(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="xpud-test-")))
        cls.sensors = folder / "sensors"
        stage_sensors(cls.sensors)
        (folder / "xpud.conf").write_text(CONFIG)
        hosts = []
        for _ in range(2):
            hosts.append(Daemon(warm=True, metrics=True, config=folder / "xpud.conf",
                                XPUD_CPU_SENSOR_ROOT=str(cls.sensors)))
            cls.addClassCleanup(hosts[-1].stop)
        cls.addresses = [host.metrics_address() for host in hosts]
        cls.prometheus = Prometheus(folder, cls.addresses)
        cls.addClassCleanup(cls.prometheus.stop)
        wait_until(cls.prometheus.find_address, "Prometheus to listen")

        # A rate needs work between two scrapes, and both must have the series.
        for jobs in (1, 2):
            for host in hosts:
                work(host)
            cls.wait_for(f'xpud_job_duration_seconds_count{{kind="kernel"}} == {jobs}')
        cls.now = cls.wait_for("up == 1", "hw_gpu_utilization_ratio", "hw_power_watts",
                               "rate(hw_errors_total[5m])")
        cls.dashboard = json.loads(shipped("dashboard.json").read_text())

    @classmethod
    def wait_for(cls, *expressions):
        """Returns a time at which each gave series of both hosts."""
        def check():
            time.sleep(0.1)
            stage_sensors(cls.sensors)
            scraped = cls.prometheus.query("min(timestamp(up))")
            when = scraped and scraped[0]["value"][1]
            return when and all(
                {series["metric"]["instance"] for series in cls.prometheus.query(text, time=when)}
                == set(cls.addresses) for text in expressions) and when
        return wait_until(check, f"both hosts to give {expressions}")

    def assert_answers(self, expression, hosts, labels=()):
        """Each host gives numbers with those labels, and no other host does."""
        result = self.prometheus.query(expression, time=self.now)
        self.assertEqual({series["metric"].get("instance") for series in result}, set(hosts),
                         expression)
        for series in result:
            self.assertTrue(math.isfinite(float(series["value"][1])), expression)
            self.assertLessEqual(set(labels), set(series["metric"]), expression)
        return result

    def assert_spelt_well(self, expression, hosts):
        """Prometheus takes a label that no series has for an empty one, and does not complain."""
        known = set()
        for selector in SELECTOR.findall(LABEL_LIST.sub("", expression)):
            matched = re.findall(r'(\w+)(?:=|!=|=~|!~)"', selector)
            for series in self.assert_answers(selector, hosts, matched):
                known.update(series["metric"])
        for names in LABEL_LIST.findall(expression):
            self.assertLessEqual(set(re.findall(r"\w+", names)), known, expression)

    def is_only_on_a_gpu(self, expression):
        """Such a query must name a metric that the daemon declares, and give nothing here."""
        found = ONLY_ON_A_GPU.search(expression)
        if found:
            self.assertIn(f"\n# TYPE {found[0]} gauge\n", get(self.addresses[0], "/metrics"))
            self.assert_answers(expression, [])
        return found

    def expand(self, text, hosts):
        """As Grafana does."""
        values = {"host": f"({'|'.join(hosts)})", "device": "0", "tenant": ".*",
                  "__rate_interval": "5m"}
        return re.sub(r"\$(\w+)", lambda found: values[found[1]], text)

    def test_promtool_passes_the_metrics(self):
        result = subprocess.run([PROMTOOL, "check", "metrics"], capture_output=True, text=True,
                                input=get(self.addresses[0], "/metrics"))
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_the_variables_offer_what_the_hosts_have(self):
        variables = self.dashboard["templating"]["list"]
        self.assertEqual(variables[0]["type"], "datasource")
        offered = {}
        for variable in variables[1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                           self.expand(variable["query"], self.addresses)).groups()
            self.assert_spelt_well(selector, self.addresses)
            offered[variable["name"]] = self.prometheus.api(f"label/{label}/values",
                                                            **{"match[]": selector})
        self.assertEqual(offered,
                         {"host": sorted(self.addresses), "device": ["0"], "tenant": [TENANT]})

    def test_every_panel_shows_the_chosen_hosts(self):
        panels = [panel for panel in self.dashboard["panels"] if panel["type"] != "row"]
        self.assertTrue(panels)
        for panel in panels:
            with self.subTest(panel["title"]):
                self.assertEqual(panel["datasource"]["uid"], "${datasource}")
                self.assertTrue(panel["targets"])
                for target in panel["targets"]:
                    self.assert_target_shows(target, self.addresses)
                    self.assert_target_shows(target, self.addresses[:1])

    def assert_target_shows(self, target, hosts):
        expression = self.expand(target["expr"], hosts)
        labels = re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])
        if self.is_only_on_a_gpu(expression):
            return
        self.assert_spelt_well(expression, hosts)
        expression = expression.removesuffix(" > 0")  # which only keeps zeros out of a legend
        if IF_COMPETING.search(expression):
            self.assert_answers(expression, [])
            expression = IF_COMPETING.sub("", expression)
        legends = [tuple(series["metric"][label] for label in labels)
                   for series in self.assert_answers(expression, hosts, labels)]
        self.assertCountEqual(legends, set(legends), "two lines have one name")

    def test_every_alert_watches_both_hosts_and_is_quiet(self):
        groups = self.prometheus.api("rules")["groups"]
        rules = [rule for group in groups for rule in group["rules"]]
        self.assertEqual(len(rules), shipped("alerts.yml").read_text().count("- alert:"))
        for rule in rules:
            with self.subTest(rule["name"]):
                self.assertEqual(rule["health"], "ok", rule.get("lastError"))
                if self.is_only_on_a_gpu(rule["query"]):
                    continue
                self.assert_spelt_well(rule["query"], self.addresses)
                self.assert_answers(rule["query"], [])
                labels = re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])
                self.assert_answers(THRESHOLD.sub("", rule["query"]), self.addresses, labels)


if __name__ == "__main__":
    main()
