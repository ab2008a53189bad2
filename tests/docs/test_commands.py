"""The commands of the tutorial and of the commands' pages run as they are written."""

import importlib.util
import os
import re
import shutil
import sys

import pytest
from docs import blocks_of
from simulator import simulate
from support import LAGLINE, ROOT, execute

PAGES = "run list doctor watch report json page diff graph export pack merge salvage sampling"

# One task on this host. tests/cluster runs the real one.
SRUN = """#!/bin/sh
while [ "$1" != lagline ]; do shift; done
exec "$@"
"""


@pytest.fixture(scope="module", name="ready")
def prepare_folder(tmp_path_factory):
    """What the pages take for granted: a solver, some runs, and launchers on the PATH."""
    folder = tmp_path_factory.mktemp("docs")
    tools = folder / "tools"
    tools.mkdir()
    (tools / "srun").write_text(SRUN)
    (tools / "srun").chmod(0o755)
    for name in ["mpirun", "mpicc"]:
        (tools / name).symlink_to(shutil.which(f"{name}.openmpi"))
    execute("mpicc.openmpi", "-O2", "-o", folder / "solver", ROOT / "examples/heat/heat.c")
    (folder / "runs").mkdir()
    for run in ["my-run", "yesterday", "today", "runs/1", "runs/2"]:
        simulate(folder / run, "trace=1", "samples=1", "seconds=6", "step=0.05", "hog=1:2:4:0.5")
    for seed, run in enumerate(["old-1", "old-2", "old-3", "new-1", "new-2", "new-3"]):
        simulate(folder / run, "seconds=1", f"seed={seed}")
    return folder


@pytest.fixture(name="shell")
def make_shell(ready, tmp_path):
    folder = shutil.copytree(ready, tmp_path / "work", symlinks=True)
    (folder / "examples").symlink_to(ROOT / "examples")
    path = f"{LAGLINE.parent}:{folder / 'tools'}:{os.environ['PATH']}"

    def run(script, cwd=folder):
        for tool in ["jq", "dot", "sqlite3"]:
            if re.search(rf"\b{tool} ", script) and not shutil.which(tool):
                pytest.skip(f"needs {tool}")
        env = {"PATH": path, "TMPDIR": tmp_path}
        return execute("bash", "-eo", "pipefail", "-c", f"{script}\nwait", cwd=cwd, env=env)

    return run


def script_of(page):
    script = "".join(blocks_of(ROOT / page, "sh"))
    assert "lagline " in script
    return script


@pytest.mark.parametrize("page", PAGES.split())
def test_a_pages_commands_succeed(shell, page):
    if page == "export":
        trial = shell("lagline export my-run --format otf2 -o trial --to 0.1 || true")
        if "this build has no OTF2" in trial.stderr:
            pytest.skip("built without OTF2")
    # `watch` waits only 2 s for a folder to appear, which a busy machine may exceed.
    await_run = "until [ -e live-run/lagline-run.txt ]; do sleep 0.05; done; lagline watch"
    shell(script_of(f"docs/{page}.md").replace("lagline watch", await_run))


def test_the_readmes_commands_succeed(shell):
    lines = script_of("README.md").splitlines()
    shell("\n".join(["rm -r today", *(line for line in lines if "lagline " in line)]))


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
def test_the_tutorial_runs(shell):
    """With a twentieth of its steps. Only what no load on the machine can change is compared."""
    result = shell(script_of("docs/tutorial.md").replace("heat 10000", "heat 500"))
    output = result.stdout + result.stderr
    shown = "".join(blocks_of(ROOT / "docs/tutorial.md", ""))
    for line in re.findall(r"^  next: .*|^[A-Z].*", shown, re.M):
        assert line + "\n" in output
    assert re.search(r"MPI_Sendrecv +mpi +2,000 .* 8.2 MB", output)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_the_training_tutorial_runs(shell):
    script = script_of("docs/training-tutorial.md").replace("train.py 400", "train.py 10")
    result = shell(script.replace("python3", sys.executable))
    assert result.stdout.count("loss ") == 2 and "next: lagline report second" in result.stderr


def test_fatbins_examples_print_what_is_shown(shell):
    blocks = blocks_of(ROOT / "docs/fatbin.md", "console")
    assert blocks
    for block in blocks:
        command, shown = block.removeprefix("$ ").split("\n", 1)
        assert shown in shell(command, cwd=ROOT / "tests/fatbin/fixtures").stdout
