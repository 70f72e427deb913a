"""Each way to install the package, in a fresh environment outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from support import INCAST, ROOT, RUST, SHORT_FLAGS, TARGET, call

PROGRAM = """
import sys, weir
assert weir.__file__.startswith(sys.prefix)
result = weir.run("incast.toml", set={"traffic.0.rounds": 3}, out="library")
print(result.flows.fct_ns.sum())
"""

# Cargo knows a source by its time. With the checkout's times, it finds the libraries built already.
KEEP_TIMES = """#!/bin/sh
git ls-files -z | "$PYTHON" -c '
import os, sys
for name in filter(None, sys.stdin.read().split("\\0")):
    times = os.stat(os.path.join(os.environ["CHECKOUT"], name))
    os.utime(name, ns=(times.st_atime_ns, times.st_mtime_ns))
'
"""


def wheel(_folder):
    (file,) = (TARGET / "dev-wheel").glob("weir-*-cp310-abi3-*.whl")
    return [file], {}


def git_url(folder):
    """A repository of the checkout's files as they are now, committed or not."""
    repository = folder / "repository"
    git = ["git", "--git-dir", repository, "--work-tree", ROOT]
    call("git", "init", "--bare", repository)
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "All")
    hook = folder / "template/hooks/post-checkout"
    hook.parent.mkdir(parents=True)
    hook.write_text(KEEP_TIMES)
    hook.chmod(0o755)
    environment = {
        "GIT_TEMPLATE_DIR": str(folder / "template"),
        "PYTHON": sys.executable,
        "CHECKOUT": str(ROOT),
        "CARGO_TARGET_DIR": str(TARGET),
    }
    url = f"git+{repository.as_uri()}#subdirectory=python"
    return [url, "--config-settings", "build-args=--profile dev"], environment


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_fresh_installation_gives_the_flows_of_the_command(source, tmp_path):
    what, environment = source(tmp_path)
    programs = tmp_path / "venv/bin"
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    call(*pip, "install", "--no-compile", *what, env=os.environ | environment)

    # The module holds Chart.js and a font, whose licences must go with every copy.
    (licences,) = tmp_path.glob("venv/lib/*/site-packages/weir-*.dist-info/licenses")
    for file in [*ROOT.glob("LICENSE-*"), *ROOT.glob("testbeds/report/LICENSE-*")]:
        assert (licences / file.name).read_text() == file.read_text()

    shutil.copy(INCAST, ".")
    run = ["run", "incast.toml", *SHORT_FLAGS, "--out"]
    call(*RUST, *run, "rust")
    # With no Rust on the path.
    alone = {"PATH": str(programs)}
    total = call("python", "-c", PROGRAM, env=alone).stdout
    call("weir", *run, "script", env=alone)
    call("python", "-m", "weir", *run, "module", env=alone)

    flows = Path("rust/flows.csv").read_text()
    for folder in ("library", "script", "module"):
        assert Path(folder, "flows.csv").read_text() == flows
    header, *rows = (line.split(",") for line in flows.splitlines())
    assert len(rows) == 75
    assert int(total) == sum(int(row[header.index("fct_ns")]) for row in rows)
