"""`lagline diff`: the program is blamed for its changes, and the machine for its own."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from simulator import simulate
from support import ROOT, execute, lagline, mpirun, record, report
from views import CPUS, HOSTILE, build_ring, record_lammps, record_mixed, record_team

ALL_ALONG = "0-3:0:1000"


def diff(*words, **options):
    return json.loads(lagline("diff", "--json", *words, **options).stdout)


def simulated_pair(folder, shared, changed):
    simulate(folder / "before", *shared)
    simulate(folder / "after", *shared, "seed=2", *changed)
    return folder / "before", folder / "after"


@pytest.mark.parametrize("pattern", ["halo", "collective", "pipeline"])
@pytest.mark.parametrize(
    "change, blamed, part",
    [
        (f"work={ALL_ALONG}:0.2", "program", "slower_code_s"),
        ("work=2:0:1000:0.2", "program", "slower_code_s"),
        ("seconds=12", "program", "more_work_s"),
        ("hog=1:2:6:0.5", "machine", "preempted_s"),
        (f"hog={ALL_ALONG}:0.2", "machine", "preempted_s"),
        (f"steal={ALL_ALONG}:0.2", "machine", "preempted_s"),
        (f"slow-core={ALL_ALONG}:0.2", "machine", "slow_core_s"),
    ],
)
def test_the_right_side_is_blamed(tmp_path, pattern, change, blamed, part):
    pair = simulated_pair(tmp_path, [f"pattern={pattern}"], [change])
    found = diff(*pair, "--fail-above", "10", status=1 if blamed == "program" else 0)
    assert found["verdict"] == blamed
    assert found[blamed][part] == pytest.approx(found["change_s"], rel=0.15)
    shares = [found[share]["change_s"] for share in ["program", "machine", "unexplained"]]
    assert sum(shares) == pytest.approx(found["change_s"], abs=1e-6)
    backwards = diff(*reversed(pair), "--fail-above", "0")
    assert backwards[blamed][part] == pytest.approx(-found["change_s"], rel=0.15)


def test_a_hog_in_the_first_run_does_not_hide_slower_code(tmp_path):
    simulate(tmp_path / "before", "hog=1:2:6:0.5")
    simulate(tmp_path / "after", f"work={ALL_ALONG}:0.2")
    found = diff(tmp_path / "before", tmp_path / "after", "--fail-above", "10", status=1)
    assert found["program"]["change_s"] == pytest.approx(2, rel=0.1)
    assert found["machine"]["change_s"] == pytest.approx(-2, rel=0.1)


def test_slow_spells_in_the_first_run_do_not_hide_slower_code(tmp_path):
    spells = [f"slow-core=0-3:{second}:{second}.6:0.4" for second in range(1, 10, 2)]
    simulate(tmp_path / "before", *spells)
    simulate(tmp_path / "after", f"work={ALL_ALONG}:0.15")
    found = diff(tmp_path / "before", tmp_path / "after", "--fail-above", "10", status=1)
    assert found["program"]["change_s"] == pytest.approx(1.5, rel=0.2)


@pytest.mark.parametrize("probe_share", [0.45, 1, 3])
@pytest.mark.parametrize("more_s", [0, 1.5])
@pytest.mark.parametrize(
    "first, second",
    [
        (["1:0:1000"], ["0-3:0:1000"]),
        (["0-3:0:1000"], ["2:0:3"]),
        (["0:0:4", "1:3:8"], ["0-2:0:1000"]),
        ([], ["0-3:0:1000"]),
    ],
)
def test_cores_of_two_speeds_neither_make_nor_hide_more_work(
    tmp_path, first, second, more_s, probe_share
):
    """Code may feel a busy sibling thread more than the speed probe does, or less."""
    for name, slow, seconds in [("before", first, 10), ("after", second, 10 + more_s)]:
        faults = [f"slow-core={where}:{0.45 / max(probe_share, 1)}" for where in slow]
        words = [f"seconds={seconds}", f"probe-share={probe_share}", f"seed={len(name)}"]
        simulate(tmp_path / name, "pattern=collective", *words, *faults)
    found = diff(tmp_path / "before", tmp_path / "after")
    assert found["program"]["percent"] == pytest.approx(10 * more_s, abs=3)


def test_a_slow_disk_is_not_the_programs_doing(tmp_path):
    found = diff(*simulated_pair(tmp_path, ["write-every=10"], [f"disk={ALL_ALONG}:20"]))
    assert found["change_s"] > 1
    assert abs(found["program"]["percent"]) < 1


def test_equal_runs_are_within_the_noise(tmp_path):
    assert diff(*simulated_pair(tmp_path, [], []), "--fail-above", "0")["verdict"] == "none"


def test_a_run_that_was_cut_short_does_not_pass_the_limit(tmp_path):
    before, after = simulated_pair(tmp_path, [], [])
    for file in after.glob("*.process"):
        os.truncate(file, file.stat().st_size // 2)
    assert "is incomplete" in lagline("diff", before, after, "--fail-above", "10", status=1).stderr
    assert diff(before, after)["change_s"] < 0


def test_code_is_matched_across_a_rebuild(tmp_path):
    # The ring's steps follow the CPU clock, so a core that happens to be slow explains nothing.
    env = {"LAGLINE_DISABLE": "speed-probe"}
    for name, flags in [("before", []), ("after", ["-DWORK_US=10000", "-fno-omit-frame-pointer"])]:
        record(tmp_path / name, *mpirun(1), build_ring(tmp_path / "ring", *flags), 300, env=env)
    found = diff(tmp_path / "before", tmp_path / "after")
    assert found["program"]["change_s"] > 1.2
    loop = max(found["changes"], key=lambda row: row["after_s"] * (row["kind"] == "edge"))
    assert loop["where"]["before"] == "MPI_Irecv"
    assert loop["before_count"] == loop["after_count"] == 299
    assert loop["change_s"] - loop["preempted_change_s"] > 1.2


def record_script(run, script):
    """It may call `phases` and `team`, whose work follows the CPU clock."""
    for name in {"phases", "team"} - set(os.listdir(run.parent)):
        source = ROOT / "tests" / "views" / f"{name}.c"
        execute("mpicc.openmpi", "-O1", "-g", "-pthread", "-o", run.parent / name, source)
    script = f"cd {run.parent}; {script}"
    record(run, "sh", "-c", script, env={"LAGLINE_DISABLE": "speed-probe"})
    return run


def test_programs_that_follow_each_other_add_up(tmp_path):
    """The one that grows stays the shorter one."""
    pair = [record_script(tmp_path / ms, f"./team 1 2000; ./team 1 {ms}") for ms in ["500", "1500"]]
    assert diff(*pair)["program"]["slower_code_s"] == pytest.approx(1, abs=0.3)


def test_launches_side_by_side_count_once(tmp_path):
    launch = " ".join([*mpirun(1), "./phases"])
    script = "{0} {1} 0 a & {0} {1} 0 b; wait"
    pair = [record_script(tmp_path / ms, script.format(launch, ms)) for ms in ["0", "50"]]
    assert diff(*pair)["program"]["slower_code_s"] == pytest.approx(1, abs=0.3)


def test_a_serial_phase_of_a_rank_with_less_work(tmp_path):
    shared = ["pattern=collective", "work=1-3:0:1000:0.8", "serial=0.0001"]
    found = diff(
        *simulated_pair(tmp_path, shared, ["serial=0.002"]), "--fail-above", "10", status=1
    )
    assert found["program"]["slower_code_s"] == pytest.approx(found["change_s"], rel=0.15)


def test_added_flushes_are_the_programs_doing():
    """The runs are of phases.c, on one rank and idle cores."""
    pair = [Path(__file__).parent / "runs" / name for name in ["unsynced", "synced"]]
    calls = report(pair[1])["calls"]
    flushing_s = next(row["time_s"] for row in calls if row["name"] == "fsync")
    assert diff(*pair)["program"]["traffic_s"] == pytest.approx(flushing_s, rel=0.2)


def test_the_function_that_grew_comes_first(tmp_path):
    record_mixed(tmp_path / "before", 1000)
    record_mixed(tmp_path / "after", 20000)
    changes = diff(tmp_path / "before", tmp_path / "after")["changes"]
    first = next(row for row in changes if row["kind"] == "function")
    assert first["where"]["function"] == "pack" and first["change_s"] > first["uncertainty_s"] > 0


@pytest.mark.parametrize("change, named", [("work", True), ("slow-core", False)])
def test_a_function_is_blamed_only_for_the_programs_share(tmp_path, change, named):
    pair = simulated_pair(tmp_path, ["samples=1"], [f"{change}={ALL_ALONG}:0.3"])
    found = diff(*pair)
    grown = next(row["where"]["function"] for row in found["changes"] if row["kind"] == "function")
    assert found["program"]["function"] == (grown if named else None)
    assert (f"mostly in {grown}, which grew by 3" in lagline("diff", *pair).stdout) == named


def test_the_text_fits_and_keeps_labels_harmless(tmp_path):
    pair = simulated_pair(tmp_path, [f"label={HOSTILE}"], [f"work={ALL_ALONG}:0.2"])
    text = lagline("diff", *pair).stdout
    assert text.splitlines()[0].endswith("the program did it")
    assert "solver.c" in text and "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_bad_input_gets_a_remedy(tmp_path):
    before, after = simulated_pair(tmp_path, ["seconds=1"], [])
    assert "such as 10" in lagline("diff", before, after, "--fail-above=-1", status=2).stderr
    assert "does not exist" in lagline("diff", before, tmp_path / "none", status=1).stderr
    assert "--vs" in lagline("diff", before, after, after, status=2).stderr
    assert "same run" in lagline("diff", before, before, "--vs", after, status=2).stderr


def sides(folder, lengths, *words):
    """Simulated runs whose steps are longer by these shares."""
    runs = [folder / str(i) for i in range(len(lengths))]
    folder.mkdir()
    for seed, (run, more) in enumerate(zip(runs, lengths)):
        simulate(run, f"seed={seed}", f"work={ALL_ALONG}:{more}", *words)
    return runs


@pytest.mark.parametrize(
    "before, after, fires",
    [
        ([0.001, 0.002, 0.003], [0.041, 0.042, 0.043], True),
        ([0.01, 0.2, 0.4], [0.15, 0.35, 0.55], False),
    ],
)
def test_several_runs_are_judged_by_their_own_spread(tmp_path, before, after, fires):
    old, new = sides(tmp_path / "old", before), sides(tmp_path / "new", after)
    found = diff(*old, "--vs", *new, "--fail-above", "3", status=int(fires))
    change_s = 10 * (sum(after) - sum(before)) / 3
    assert (found["before_runs"], found["after_runs"]) == (3, 3)
    assert found["program"]["change_s"] == pytest.approx(change_s, rel=0.15)
    assert (found["program"]["uncertainty_s"] < change_s) == fires
    assert found["verdict"] == ("program" if fires else "none")
    # One pair would have been judged the other way.
    diff(old[0], new[0], "--fail-above", "3", status=int(not fires))


def test_a_still_slower_run_does_not_open_the_gate(tmp_path):
    old, new = sides(tmp_path / "old", [0.001, 0.002, 0.003]), sides(tmp_path / "new", [0.3, 1])
    assert diff(*old, "--vs", *new, "--fail-above", "10", status=1)["verdict"] == "program"


def test_crowding_is_the_programs_doing_and_code_grows_by_wall_seconds(tmp_path):
    record_team(tmp_path / "few", 2, 400)
    record_team(tmp_path / "many", 8, 400)
    found = diff(tmp_path / "few", tmp_path / "many", "--fail-above", "10", status=1)
    # Each thread takes 0.4 s of CPU time, so six more on two cores take 1.2 s.
    assert found["program"]["crowding_s"] > 0.8
    assert {"name": "OMP_NUM_THREADS", "before": "2", "after": "8"} in found["differences"]
    rows = [row for row in found["changes"] if row["kind"] == "function"]
    assert 0 < sum(row["after_s"] for row in rows) <= 1.05 * found["after_s"]
    path = found["paths"][0]
    assert "work" in path["frames"] and 0.5 < path["change_s"] < path["after_s"]
    assert path["after_s"] <= 1.05 * found["after_s"]


def test_a_teams_crowding_counts_beyond_the_end_of_its_first_worker():
    """Of the eight threads, which took 1.6 s on two cores, the first worked for only 1.1 s."""
    runs = Path(__file__).parent / "runs"
    assert diff(runs / "team-of-2", runs / "team-of-8")["program"]["crowding_s"] > 1


@pytest.mark.parametrize("threads", [2, 4])
def test_a_hog_beside_threads_that_make_no_calls_is_the_machines_doing(tmp_path, threads):
    record_team(tmp_path / "alone", threads, 600)
    loop = ["sh", "-c", "while :; do :; done"]
    hogs = [subprocess.Popen(["taskset", "-c", str(cpu), *loop]) for cpu in CPUS * 3]
    try:
        record_team(tmp_path / "beside", threads, 600)
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    found = diff(tmp_path / "alone", tmp_path / "beside")
    assert found["machine"]["preempted_s"] > 2 * abs(found["program"]["change_s"])


def test_output_at_every_step_of_lammps_comes_first(tmp_path):
    for name, thermo in [("rare", 0), ("always", 1)]:
        variables = ["-var", "steps", 100, "-var", "thermo", thermo]
        record_lammps(tmp_path / name, variables=variables)
    text = " ".join(lagline("diff", tmp_path / "rare", tmp_path / "always").stdout.split())
    assert re.match(r"lagline: [^:]*:[a-z ]*LAMMPS_NS::\w*(Thermo|Compute)\S* called MPI_", text)
