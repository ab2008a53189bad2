"""Launchers that cannot be had here, by what they put in their tasks' environments."""

import shlex
import shutil
import struct

import pytest
from cluster.staging import on_hosts, placement, summaries
from support import GUEST, LAGLINE, execute, lagline, report

PMI = "PMI_RANK=$rank PMI_SIZE=2"
PALS = "PALS_APID=$launch PALS_RANKID=$rank PALS_NODEID=$rank PALS_LOCAL_RANKID=0"
TASKS = {
    # flux-environment(7), with the variables of flux-coral2's plugin.
    "flux": "FLUX_JOB_ID=f$launch FLUX_TASK_RANK=$rank FLUX_JOB_SIZE=2 FLUX_TASK_LOCAL_ID=0"
    f" {PMI} PALS_APID=7 PALS_RANKID=$rank",
    "pals": f"{PALS} PALS_DEPTH=1 {PMI}",
    "pals-with-pmix": f"{PALS} PALS_DEPTH=1 PMIX_RANK=$rank PALS_APINFO=$PWD/apinfo",
    "pals-in-a-shell-of-slurm": f"{PALS} PALS_DEPTH=1 {PMI}"
    " SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1",
    "jsrun": "LSB_JOBID=$launch PMIX_NAMESPACE=1 JSM_NAMESPACE_RANK=$rank JSM_NAMESPACE_SIZE=2"
    " JSM_NAMESPACE_LOCAL_RANK=0 OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE=2",
}
# Slurm's pals_header_t up to `npes`, for two ranks.
APINFO = struct.pack("iNNNiNNiNNi", 5, 200, 0, 0, 0, 0, 0, 0, 12, 160, 2).ljust(200, b"\0")


@pytest.mark.parametrize("launcher", TASKS)
def test_each_launch_is_one_run(tmp_path, launcher):
    (tmp_path / "apinfo").write_bytes(APINFO)
    task = f"cd $PWD && exec env {TASKS[launcher]} $LAGLINE run -o run -- sleep 0.1"
    script = f"""for launch in 11 12; do
            for rank in 0 1; do ssh node$((rank + 1)) "{task}" & done
            wait
        done
        launch=13 rank=0; ssh node1 "{task.replace('-o run', '-q -o half')}" """
    result = on_hosts(tmp_path, script)
    assert sorted(path.name for path in tmp_path.glob("run*")) == ["run", "run.old-1"]
    for run in tmp_path.glob("run*"):
        assert placement(report(run)) == [(0, "node1"), (1, "node2")]
    assert summaries(result.stderr) == 2 and report(tmp_path / "half")["missing_ranks"] == [1]


def test_mpichs_proxies_with_a_rank_of_their_own(tmp_path):
    """srun gives them one under its plugin pmi2."""
    (tmp_path / "start").write_text(
        '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nhost=$1; shift\n'
        'exec ssh "$host" PMI_RANK=9 PMI_SIZE=10 "$@"\n'
    )
    (tmp_path / "start").chmod(0o755)
    launch = (
        "PMI_RANK=9 mpirun.mpich -launcher ssh -launcher-exec $PWD/start -hosts node1,node2 -n 2"
    )
    result = on_hosts(tmp_path, f"{launch} $LAGLINE run -o run -- sleep 0.1")
    assert placement(report(tmp_path / "run")) == [(0, "node1"), (1, "node2")]
    assert summaries(result.stderr) == 1


def words_given(tmp_path, program, words):
    """The launcher is a copy of echo."""
    path = tmp_path / program
    path.parent.mkdir(parents=True)
    shutil.copy(shutil.which("echo"), path)
    return lagline(
        "run", "-q", "-o", tmp_path / "run", "--", path, *shlex.split(words)
    ).stdout.split()


def test_pals_told_to_pass_on_nothing(tmp_path):
    words = words_given(tmp_path, "pals/bin/mpiexec", "--envnone --env A=1 -n 2 true --envlist B")
    assert words[words.index(f"LD_PRELOAD={GUEST}") - 1] == "--env"
    assert words[-8:] == "--envnone --env A=1 -n 2 true --envlist B".split()


def test_flux_told_to_pass_on_nothing(tmp_path):
    words = words_given(tmp_path, "bin/flux", "run --env-remove=* --env PATH -n2 true --env=B")
    assert words[:4] == ["run", "--env-remove=*", "--env", "PATH"]
    assert "--env=LD_PRELOAD" in words[4:-3] and words[-3:] == ["-n2", "true", "--env=B"]


@pytest.mark.parametrize("program", ["pals/bin/mpiexec", "bin/flux"])
def test_one_that_passes_on_all_is_left_alone(tmp_path, program):
    assert words_given(tmp_path, program, "run -n 2 true") == ["run", "-n", "2", "true"]


def test_a_record_is_appended_to_from_its_making(tmp_path):
    """Only such a file gets a single stripe on Lustre."""
    log = tmp_path / "log"
    execute(
        "strace",
        "-f",
        "-o",
        log,
        "-e",
        "trace=openat",
        LAGLINE,
        "run",
        "-o",
        tmp_path / "run",
        "sleep",
        "0.1",
    )
    made = [
        line for line in log.read_text().splitlines() if '.process"' in line and "O_CREAT" in line
    ]
    assert made and all("O_APPEND" in line for line in made)
