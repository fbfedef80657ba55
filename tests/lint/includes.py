"""Checks the #include lines of the product's sources against the table in docs/architecture.md.

    includes.py [ROOT]

A folder may include its own files, the folders that its row names, and whatever those may include.
Within a folder, modules (a .c file and its .h) may include each other only in small circles.
"""

import re
import sys
from pathlib import Path, PurePosixPath

TABLE_PAGE = "docs/architecture.md"
SOURCE_TOPS = ("client", "daemon", "proto")
LARGEST_CIRCLE = 3
MOST_SOURCES = 24

Graph = dict[str, set[str]]


def read_table(root: Path) -> Graph:
    """The folders that each folder's row names in its last column."""
    rows = re.findall(r"^\| `([\w/]+)/` \|.*\|(.*)\|$", (root / TABLE_PAGE).read_text(), re.M)
    return {folder: set(re.findall(r"`([\w/]+)/`", included)) for folder, included in rows}


def read_includes(root: Path) -> Graph:
    """The project's own files that each source includes."""
    sources = sorted(path for top in SOURCE_TOPS for path in (root / top).rglob("*.[ch]"))
    return {str(path.relative_to(root)):
            set(re.findall(r'^#include "([^"]+/[^"]+)"', path.read_text(), re.M))
            for path in sources}


def folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)


def module_of(path: str) -> str:
    return str(PurePosixPath(path).with_suffix(""))


def find_reachable(graph: Graph) -> Graph:
    """Where each node leads, in one step or more."""
    reachable = {}
    for start, next_nodes in graph.items():
        seen: set[str] = set()
        pending = list(next_nodes)
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                pending.extend(graph.get(node, ()))
        reachable[start] = seen
    return reachable


def find_circles(graph: Graph) -> list[list[str]]:
    """Each group of nodes that all lead to one another."""
    reachable = find_reachable(graph)
    groups = {frozenset(other for other in reached if node in reachable.get(other, ()))
              for node, reached in reachable.items()}
    return sorted(sorted(group) for group in groups if len(group) > 1)


def check_table(table: Graph, includes: Graph) -> list[str]:
    folders = {folder_of(source) for source in includes}
    named = set(table).union(*table.values())
    return ([f"{TABLE_PAGE}: {folder}/ has no row" for folder in sorted(folders - set(table))]
            + [f"{TABLE_PAGE}: {folder}/ has no sources" for folder in sorted(named - folders)]
            + [f"{TABLE_PAGE}: these folders may include each other: {', '.join(circle)}"
               for circle in find_circles(table)])


def check_directions(table: Graph, includes: Graph) -> list[str]:
    allowed = find_reachable(table)
    return [f"{source}: includes {header}, but {TABLE_PAGE} does not let "
            f"{folder_of(source)}/ include {folder_of(header)}/"
            for source, headers in includes.items() if folder_of(source) in table
            for header in sorted(headers)
            if folder_of(header) not in allowed[folder_of(source)] | {folder_of(source)}]


def check_circles(includes: Graph) -> list[str]:
    modules: Graph = {}
    for source, headers in includes.items():
        modules.setdefault(module_of(source), set()).update(map(module_of, headers))
    return [f"{len(circle)} modules include each other, and at most {LARGEST_CIRCLE} may: "
            + ", ".join(circle)
            for circle in find_circles(modules) if len(circle) > LARGEST_CIRCLE]


def check_sizes(includes: Graph) -> list[str]:
    folders = [folder_of(source) for source in includes if source.endswith(".c")]
    return [f"{folder}/ has {folders.count(folder)} sources, and the limit is {MOST_SOURCES}"
            for folder in sorted(set(folders)) if folders.count(folder) > MOST_SOURCES]


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    table = read_table(root)
    includes = read_includes(root)
    findings = (check_table(table, includes) + check_directions(table, includes)
                + check_circles(includes) + check_sizes(includes))
    for finding in findings:
        print(finding, file=sys.stderr)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
