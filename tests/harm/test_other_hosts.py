"""Where `lagline run` is not, the first recorded process starts the observer, unseen."""

import pytest
from cluster.staging import on_hosts, placement
from harm.subjects import SOON_S, built, file_of, mpi_program, skip_without_perf
from run.subjects import counts
from support import report

THERE = "mpirun.openmpi --host node2 -n 1"
# The staged hosts have a pid namespace of their own, so every observer in it is this job's.
FUNCTIONS = f"""
observer_hosts() {{
  for pid in $(pgrep -f '^[^ ]*lagline-observer '); do nsenter -t $pid -u hostname; done | sort
}}
soon() {{
  local end=$((SECONDS + {SOON_S}))
  until eval "$1"; do
    ((SECONDS < end)) || {{ echo "waited in vain: $1" >&2; exit 1; }}
    sleep 0.02
  done
}}
await_tidy_hosts() {{
  soon '[[ -z $(observer_hosts) ]]'
  for host in node1 node2; do ssh $host ls /dev/shm | grep lagline || true; done >left
}}
"""
SETTINGS = {
    "plain": "",
    "subreaper": "{wrapper} subreaper",
    "pid 1": "unshare --pid --fork --mount-proc",
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_first_process_sees_nothing_of_it(tmp_path, run, setting):
    before = SETTINGS[setting].format(wrapper=built("wrapper.c"))
    # A SIGCHLD from before `main` stays pending.
    command = f"{THERE} {before} env --block-signal=CHLD {built('process.c')} look"
    script = f"""{FUNCTIONS}
        {command} >alone 2>&1
        lagline run -q -o run --skip wrapper -- {command} >recorded 2>&1
        await_tidy_hosts"""
    on_hosts(tmp_path, script)
    seen = (tmp_path / "alone").read_text()
    assert seen.count("threads: 1\n") == seen.count("children: none\n") == 2
    assert (tmp_path / "recorded").read_text() == seen
    # Every process that pid 1 starts is its child, so it can have no observer to write for it.
    if setting != "pid 1":
        document = report(run)
        assert placement(document) == [(0, "node2")] and document["complete"]
        assert file_of(document, "data")["write_bytes"] == 100
        assert (tmp_path / "left").read_text() == ""


def test_each_host_has_one_observer_while_the_job_lasts(tmp_path, run):
    skip_without_perf()
    ranks = f"mpirun.openmpi --host node1,node2:2 -n 3 {mpi_program()} work-and-wait"
    script = f"""{FUNCTIONS}
        lagline run -q -o run -- {ranks} &
        soon '[[ -e waiting ]]'
        soon '[[ $(observer_hosts | xargs) == "node1 node2" ]]'
        rm waiting
        wait $!
        await_tidy_hosts"""
    on_hosts(tmp_path, script)
    document = report(run)
    assert placement(document) == [(0, "node1"), (1, "node2"), (2, "node2")]
    assert document["complete"] and counts(document, "mpi")["MPI_Allreduce"] == 300
    assert next(row for row in document["functions"] if row["function"] == "hot_loop")["ranks"] == 3
    assert (tmp_path / "left").read_text() == ""
