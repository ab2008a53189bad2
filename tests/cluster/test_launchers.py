"""Real launchers, with ranks on hosts that start from a clean environment."""


import pytest
from cluster.staging import (
    exchange,
    functions,
    on_each_launcher,
    on_hosts,
    on_nodes,
    placement,
    summaries,
    MPIS,
)
from mpi.installations import MPICH, OPEN_MPI
from support import GUEST, KERNEL, report

BOTH = [(0, "node1"), (1, "node2")]
on_each_open_mpi = pytest.mark.parametrize(
    "mpi", [mpi for mpi in MPIS if mpi.abi == "kOpenMpiAbi"], ids=lambda mpi: mpi.name
)
SHOW = """cat >show <<'END'
#!/bin/sh
echo "$LAGLINE_TRACE ${MINE-unset} ${LD_PRELOAD##*/} $*"
grep -q liblagline /proc/$$/maps
END
chmod +x show
"""


def short_job(mpi):
    """Over TCP, MPICH 4.0 can hang in MPI_Finalize. Its launcher is tried on a job without MPI."""
    return f"{exchange(mpi)} {'apart' if mpi == MPICH else 'halo 3'}"


@on_each_launcher
def test_before_the_launcher_in_a_script(tmp_path, mpi):
    (tmp_path / "job").write_text(f"{on_nodes(mpi, 1, 2)} {short_job(mpi)}\n")
    result = on_hosts(tmp_path, "lagline run -o 'my run' --trace -- sh job")
    document = report(tmp_path / "my run")
    assert (placement(document), document["complete"], document["traced"]) == (BOTH, True, True)
    assert summaries(result.stderr) == 1


@on_each_launcher
def test_after_the_launcher_each_launch_agrees_on_a_folder_of_its_own(tmp_path, mpi):
    launch = f"{on_nodes(mpi, 1, 2)} $LAGLINE run -- {short_job(mpi)}\n"
    result = on_hosts(tmp_path, 2 * launch)
    documents = [report(run) for run in tmp_path.glob("lagline-job-*")]
    assert [(placement(each), each["complete"]) for each in documents] == 2 * [(BOTH, True)]
    assert summaries(result.stderr) == 2


@on_each_open_mpi
def test_open_mpi_keeps_the_users_own_variables(tmp_path, mpi):
    (tmp_path / "tune").write_text("-x MINE=tuned\n")
    (tmp_path / "ranks").write_text("--host node2 -n 1 ./show listed\n")
    there = "--host node2 -n 1 ./show"
    cases = {
        f"{mpi.launcher} -x MINE=x {there} first : -x MINE=x --host node3 -n 1 ./show second": [
            "1 x liblagline.so first",
            "1 x liblagline.so second",
        ],
        f"{mpi.launcher} -x LD_PRELOAD=libm.so.6 {there} -x LD_PRELOAD=argument": [
            "1 unset liblagline.so:libm.so.6 -x LD_PRELOAD=argument"
        ],
        f"{mpi.launcher} --mca mca_base_env_list MINE=mca {there} a": ["1 mca liblagline.so a"],
        f"env OMPI_MCA_mca_base_env_list=MINE=env {mpi.launcher} {there} b": [
            "1 env liblagline.so b"
        ],
        f"{mpi.launcher} --tune tune {there} c": ["1 tuned liblagline.so c"],
        f"{mpi.launcher} --app ranks": ["1 unset liblagline.so listed"],
    }
    script = SHOW + "".join(f"lagline run -q --trace -- {case} </dev/null\n" for case in cases)
    result = on_hosts(tmp_path, script, 3 * ["true"])
    assert sorted(result.stdout.splitlines()) == sorted(sum(cases.values(), []))


def test_a_list_of_variables_in_open_mpis_own_file(tmp_path):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi" / "mca-params.conf").write_text("mca_base_env_list = MINE=file\n")
    launch = f"HOME=$PWD lagline run -q --trace -- {on_nodes(OPEN_MPI, 2)} ./show a"
    assert on_hosts(tmp_path, SHOW + launch).stdout == "1 file liblagline.so a\n"


def test_mpich_told_to_pass_on_little(tmp_path):
    options = "-genvnone -genv MINE given -genv LD_PRELOAD libm.so.6"
    launch = f"lagline run -q --trace -- {on_nodes(MPICH, 2)} {options} ./show a"
    assert on_hosts(tmp_path, SHOW + launch).stdout == "1 given liblagline.so:libm.so.6 a\n"


@pytest.mark.parametrize("place", ["before", "after"])
def test_local_disks_are_merged_by_all_hosts_at_once(tmp_path, place):
    record = "$LAGLINE run -o /run/local/runs/one --"
    launch = on_nodes(OPEN_MPI, 1, 2)
    words = f"{record} {launch}" if place == "before" else f"{launch} {record}"
    on_hosts(
        tmp_path,
        f"""{words} {exchange(OPEN_MPI)} halo 3
        {launch} $LAGLINE merge /run/local/runs/one -o merged --remove
        ssh node2 test ! -e /run/local/runs/one""",
    )
    document = report(tmp_path / "merged")
    assert (placement(document), document["complete"]) == (BOTH, True)


def test_code_that_only_a_remote_host_has_is_named(tmp_path):
    here = on_nodes(OPEN_MPI, 1)
    on_hosts(
        tmp_path,
        f"""objcopy --strip-debug --redefine-sym main=far_main --remove-section .note.gnu.build-id \
            {exchange(OPEN_MPI)} far
        ssh node2 mv $PWD/far /run/local/far
        {here} $LAGLINE run -o run -- {exchange(OPEN_MPI)} halo 3 : \
            --host node2 -n 1 $LAGLINE run -o run -- /run/local/far halo 3""",
    )
    assert {"main", "far_main"} <= functions(report(tmp_path / "run"))


def test_a_rank_killed_on_a_remote_host(tmp_path):
    launch = on_nodes(OPEN_MPI, 1, 2)
    on_hosts(
        tmp_path,
        f"""! {launch} $LAGLINE run -o after -- {exchange(OPEN_MPI)} die 7
        ! lagline run -o before -- {launch} {exchange(OPEN_MPI)} die 7
        mkdir -p bare/bin bare/lib/lagline
        cp $LAGLINE bare/bin
        cp {GUEST} bare/lib/lagline
        ! bare/bin/lagline run -o unobserved -- {launch} {exchange(OPEN_MPI)} die 7
        lagline report unobserved >unsalvaged
        ssh node2 $LAGLINE salvage $PWD/unobserved
        test -z "$(ssh node2 ls /dev/shm | grep lagline)" """,
    )
    assert "`lagline salvage`" in " ".join((tmp_path / "unsalvaged").read_text().split())
    killed = "signal 9 (SIGKILL)"
    for run, endings in [
        ("after", [killed]),
        ("before", [killed] if KERNEL >= (6, 15) else [killed, "killed"]),
        ("unobserved", ["killed"]),
    ]:
        document = report(tmp_path / run)
        assert document["ranks"][1]["ended"] in endings
        waits = [
            row for row in document["calls"] if (row["rank"], row["name"]) == (1, "MPI_Waitall")
        ]
        assert waits[0]["count"] == 7
