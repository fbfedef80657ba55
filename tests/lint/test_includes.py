"""The include check passes a well-ordered tree, and names each kind of fault in a wrong one."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).with_name("includes.py")


class IncludeCheck(unittest.TestCase):
    """Each test changes a tree of three layers: client/top, daemon/middle and proto/bottom."""

    def setUp(self):
        self.table = {"proto/bottom": [],
                      "daemon/middle": ["proto/bottom"],
                      "client/top": ["daemon/middle"]}
        self.sources = {"proto/bottom/a.h": [],
                        "daemon/middle/b.h": ["proto/bottom/a.h"],
                        "client/top/c.h": [],
                        "client/top/c.c": ["client/top/c.h", "daemon/middle/b.h"]}

    def add_circle(self, size):
        for i in range(size):
            self.sources[f"client/top/m{i}.h"] = []
            self.sources[f"client/top/m{i}.c"] = [f"client/top/m{(i + 1) % size}.h"]

    def add_sources(self, count):
        self.sources |= {f"proto/bottom/s{i}.{kind}": [] for i in range(count) for kind in "ch"}

    def write_tree(self, root):
        files = {path: "".join(f'#include "{header}"\n' for header in headers)
                 for path, headers in self.sources.items()}
        files["docs/architecture.md"] = "| Folder | Holds | May include |\n|---|---|---|\n"
        for folder, allowed in self.table.items():
            cell = ", ".join(f"`{other}/`" for other in allowed)
            files["docs/architecture.md"] += f"| `{folder}/` | Some code | {cell} |\n"
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)

    def assert_findings(self, *findings):
        with tempfile.TemporaryDirectory() as root:
            self.write_tree(Path(root))
            check = subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True)
        self.assertEqual(check.stderr.splitlines(), list(findings))
        self.assertEqual(check.returncode, 1 if findings else 0)

    def test_a_right_tree_passes(self):
        self.assert_findings()

    def test_a_folder_may_include_what_its_row_reaches_through_other_rows(self):
        self.sources["client/top/c.c"].append("proto/bottom/a.h")
        self.assert_findings()

    def test_an_include_of_a_higher_folder_fails(self):
        self.sources["proto/bottom/a.h"].append("client/top/c.h")
        self.assert_findings("proto/bottom/a.h: includes client/top/c.h, but docs/architecture.md "
                             "does not let proto/bottom/ include client/top/")

    def test_a_folder_with_no_row_fails(self):
        self.sources["client/top/new/d.c"] = []
        self.assert_findings("docs/architecture.md: client/top/new/ has no row")

    def test_a_row_with_no_folder_fails(self):
        self.table["client/gone"] = []
        self.assert_findings("docs/architecture.md: client/gone/ has no sources")

    def test_folders_that_may_include_each_other_fail(self):
        self.table["proto/bottom"].append("daemon/middle")
        self.assert_findings("docs/architecture.md: these folders may include each other: "
                             "daemon/middle, proto/bottom")

    def test_a_circle_of_three_modules_passes(self):
        self.add_circle(3)
        self.assert_findings()

    def test_a_circle_of_four_modules_fails(self):
        self.add_circle(4)
        self.assert_findings("4 modules include each other, and at most 3 may: "
                             "client/top/m0, client/top/m1, client/top/m2, client/top/m3")

    def test_a_full_folder_passes(self):
        self.add_sources(24)
        self.assert_findings()

    def test_an_overfull_folder_fails(self):
        self.add_sources(25)
        self.assert_findings("proto/bottom/ has 25 sources, and the limit is 24")


if __name__ == "__main__":
    unittest.main()
