"""A job finds in its folder a run of other hosts, whose processes it cannot see."""

import re

from cluster.staging import exchange, on_hosts, on_nodes, placement
from mpi.installations import OPEN_MPI
from support import report

AWAIT = 'await() { until compgen -G "$1" >/dev/null; do sleep 0.05; done; }\n'
IDLE = "ssh node2 \"cd $PWD; $LAGLINE run -q -o run sh -c '%s'\""


def said(result):
    lines = [line for line in result.stderr.splitlines() if line.startswith("lagline: ")]
    return [re.sub("-[0-9a-f]{8}$", "-ID", line[9:]) for line in lines]


def test_ranks_on_several_hosts_take_the_folder_together(tmp_path):
    launcher, program = on_nodes(OPEN_MPI, 1, 2, 3), f"{exchange(OPEN_MPI)} halo"
    after = f"{launcher} $LAGLINE run -q -o run {program}"
    script = f"{after} 1; lagline run -q -o run {launcher} {program} 2; {after} 3"
    result = on_hosts(tmp_path, script, clocks=["true", "+300", "-300"])
    assert said(result) == [f"the earlier run in run is now run.old-{n}" for n in (1, 2)]
    for steps, run in enumerate(["run.old-1", "run.old-2", "run"], 1):
        document = report(tmp_path / run)
        assert placement(document) == [(0, "node1"), (1, "node2"), (2, "node3")]
        assert {row["count"] for row in document["messages"]} == {steps}


def test_an_idle_job_on_another_host_keeps_its_folder_until_it_ends(tmp_path):
    # All is made an hour old, and only the job's own sign of life comes again.
    script = f"""{AWAIT}{IDLE % "touch began; until test -e end; do sleep 0.1; done"} &
        await began
        find run -type f -exec touch -d '1 hour ago' {{}} +
        until test -n "$(find run -type f -mmin -1)"; do sleep 0.1; done
        lagline run -q -o run true
        touch end; wait
        lagline run -q -o run true"""
    assert said(on_hosts(tmp_path, script)) == [
        "run is in use by another job, so this run goes to run-ID",
        "the earlier run in run is now run.old-1",
    ]


def test_a_job_killed_on_another_host_loses_its_folder_after_a_silence(tmp_path):
    killed = IDLE % r"kill -9 \$PPID"
    script = f"""{killed} || true
        lagline run -q -o run true
        find run -type f -exec touch -d '61 seconds ago' {{}} +
        lagline run -q -o run true"""
    assert said(on_hosts(tmp_path, script)) == [
        "run is in use by another job, so this run goes to run-ID",
        "the earlier run in run is now run.old-1",
    ]
