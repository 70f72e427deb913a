#!/usr/bin/env python3
"""Checks the rules of layout in docs/design.md: what a crate may link, and no circular imports."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Crates, and what they and their tests must build without.
LINKED_ALONE = {
    "weir-sim": {"thrift", "weir-ports", "weir-control"},
    "weir-report": {"thrift", "weir-ports", "weir-control"},
    "weir-topology": {"weir-schedulers", "weir-control"},
    "weir-control": {"thrift", "weir-topology"},
}

# The lists of what is built in, and the enums that the first release promised.
LISTS = {
    "hoststack/src/built_in.rs",
    "hoststack/src/control/mod.rs",
    "hoststack/src/compat.rs",
    "dataplane/switch/src/allocator/mod.rs",
    "dataplane/switch/src/compat.rs",
    "dataplane/wire/src/header/shim/mod.rs",
}


def forbidden_dependencies():
    for crate, forbidden in LINKED_ALONE.items():
        command = ["cargo", "tree", "--package", crate, "--prefix", "none"]
        tree = subprocess.check_output(command, cwd=ROOT, text=True)
        for name in sorted(forbidden & {line.split()[0] for line in tree.splitlines() if line}):
            yield f"{crate} depends on {name}"


def expand(tree):
    """The paths of a use tree: `a::{b, c::d}` gives `a::b` and `a::c::d`."""
    innermost = re.compile(r"((?:\w+::)*)\{([^{}]*)\}")
    tree = re.sub(r"\s+", "", re.sub(r"\s+as\s+", "=", tree))
    while group := innermost.search(tree):
        items = ",".join(group[1] + item for item in group[2].split(",") if item)
        tree = tree[: group.start()] + items + tree[group.end() :]
    return [path.replace("::self", "") for path in tree.split(",") if path]


class Module:
    """One file, without its comments and tests."""

    def __init__(self, file, src):
        self.file = file
        parts = file.relative_to(src).with_suffix("").parts
        self.path = parts[:-1] if parts[-1] in ("lib", "mod") else parts
        code = re.sub(r"//.*", "", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
        use = re.compile(r"\buse\s+([\w:]+[^;]*);")
        self.names = {}
        for path in (path for tree in use.findall(code) for path in expand(tree)):
            path, _, alias = path.partition("=")
            self.names[alias or path.split("::")[-1]] = path
        inline = re.findall(r"\b(?:crate|super)(?:::\w+)+", use.sub("", code))
        self.mentions = [*self.names.values(), *inline]

    def is_within(self, other):
        return self.path[: len(other.path)] == other.path


def definer(modules, module, path):
    """The module that defines what `module` calls `path`, if this crate does. Follows re-exports."""
    for position, name in enumerate(path.split("::")):
        if name == "crate":
            module = modules[()]
        elif name == "super":
            module = modules[module.path[:-1]]
        elif (*module.path, name) in modules:
            module = modules[(*module.path, name)]
        elif name != "self":
            if position == 0:
                return None
            return definer(modules, module, module.names[name]) if name in module.names else module
    return module


def circular_imports():
    libraries = ["git", "ls-files", "src/lib.rs", "*/src/lib.rs"]
    for library in subprocess.check_output(libraries, cwd=ROOT, text=True).split():
        src = (ROOT / library).parent
        files = (file for file in sorted(src.rglob("*.rs")) if file.name != "tests.rs")
        modules = {module.path: module for module in (Module(file, src) for file in files)}
        imports = {
            module: {definer(modules, module, path) for path in module.mentions} - {None}
            for module in modules.values()
        }
        for one in imports:
            for other in sorted(imports[one], key=lambda module: module.path):
                if one.path < other.path and one in imports[other] and not other.is_within(one):
                    first, second = (module.file.relative_to(ROOT) for module in (one, other))
                    yield f"{first} and {second} import each other"


def protocols_out_of_place():
    """A protocol's code is its three files and the lists; TCP never asks which one it serves."""
    sources = ["git", "ls-files", "src/*.rs", "*/src/*.rs"]
    for name in subprocess.check_output(sources, cwd=ROOT, text=True).split():
        code = re.sub(r"//.*", "", (ROOT / name).read_text()).split("#[cfg(test)]\nmod tests {")[0]
        if "baraat" in code.lower() and Path(name).name != "baraat.rs" and name not in LISTS:
            yield f"{name} names Baraat"
        if re.match("hoststack/src/(tcp|host)/", name) and re.search(r"Signal|\.signal\b", code):
            yield f"{name} asks which protocol it serves"


if __name__ == "__main__":
    faults = [*forbidden_dependencies(), *circular_imports(), *protocols_out_of_place()]
    sys.exit("\n".join(faults) or None)
