"""Ranks grouped by host, and the hosts and GPUs that slow run after run."""

import json

import pytest
from simulator import simulate
from support import ROOT, lagline, report

GPU_RUNS = ROOT / "tests" / "cuda" / "runs"
JOB = ["ranks=8", "ranks-per-host=2", "seconds=6", "step=0.01"]


def simulate_all(folder, *jobs):
    """Returns the runs, and what their faults cost."""
    runs = [folder / f"run{index}" for index in range(len(jobs))]
    return runs, [simulate(run, *JOB, *job.split())["lost_s"] for run, job in zip(runs, jobs)]


def tally(*runs):
    return json.loads(lagline("report", *runs, "--json").stdout)


def counts_of(rows):
    return [(row["host"], row["runs_blamed"], row["runs_used"]) for row in rows]


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """node02 holds ranks 4 and 5, except in the last job, which is too small to use it."""
    jobs = ["hog=4:2:4:0.5", "hog=5:1:2:0.5 seed=2", "slow-core=4:2:4:0.4", "", "hog=0:2:4:0.5"]
    return simulate_all(tmp_path_factory.mktemp("week"), *jobs, "ranks=4")


def test_a_host_that_slows_run_after_run(week):
    runs, lost_s = week
    document = tally(*runs)
    assert counts_of(document["culprits"]) == [("node02", 3, 5)]
    assert counts_of(document["culprits_once"]) == [("node00", 1, 6)]
    culprit = document["culprits"][0]
    assert [(c["cause"], c["runs"]) for c in culprit["causes"]] == [
        ("preempted", 2),
        ("slow-core", 1),
    ]
    assert culprit["lost_s"] == pytest.approx(sum(lost_s[:3]), rel=0.1)
    assert (culprit["runs"], culprit["gpu"]) == ([str(run) for run in runs[:3]], None)
    assert document["lost_s"] == pytest.approx(sum(lost_s), rel=0.1)

    text = lagline("report", *runs).stdout
    assert "6 runs on 4 hosts" in text
    assert any("3 of 5" in line and "node02" in line for line in text.splitlines())
    assert f"next: lagline report {runs[0]}\n" in text


def test_unreadable_and_repeated_runs_are_named_and_skipped(week, tmp_path):
    runs, _ = week
    lagline("pack", runs[4], "-o", tmp_path / "pack")
    bad = [tmp_path, tmp_path / "absent", f"{runs[0]}/.", tmp_path / "pack"]
    document = tally(bad[0], *runs, *bad[1:])
    assert [row["run"] for row in document["skipped"]] == [str(path) for path in bad]
    assert document["culprits"] == tally(*runs)["culprits"]
    assert "skipped" in lagline("report", runs[0], bad[1]).stdout
    assert lagline("report", *bad[:2], status=1).stderr.startswith("lagline: no run can be read")
    lagline("report", *runs, "--summary", status=2)


def test_the_programs_own_faults_blame_no_host(tmp_path):
    jobs = 2 * ["bytes=2:2:4:1", "heavy-every=1 heavy-rank=2 seconds=1"]
    runs, _ = simulate_all(tmp_path, *jobs)
    assert report(runs[0])["incidents"][0]["cause"] == "more-work"
    assert report(runs[1])["findings"][0]["kind"] == "imbalance"
    document = tally(*runs)
    assert document["culprits"] == document["suspects"] == document["culprits_once"] == []
    assert "no host or GPU was a culprit" in lagline("report", *runs).stdout


def test_what_strikes_all_hosts_singles_out_none(tmp_path):
    runs, _ = simulate_all(tmp_path, *2 * ["hog=0-7:2:4:0.5"])
    assert report(runs[0])["incidents"][0]["ranks"] == list(range(8))
    assert tally(*runs)["culprits"] == []


def test_a_cause_with_no_witness_against_the_host_makes_only_a_suspect(tmp_path):
    sleepy = "sleep=3:2:4:0.5"
    runs, _ = simulate_all(tmp_path, sleepy, sleepy, *2 * [f"{sleepy} ranks-per-host=1"])
    document = tally(*runs[:2])
    assert (document["culprits"], counts_of(document["suspects"])) == ([], [("node01", 2, 2)])
    # It follows rank 3 to another host, so it is the program's.
    assert tally(*runs)["suspects"] == []


def test_a_daemon_counts_against_its_host(tmp_path):
    runs, _ = simulate_all(tmp_path, *2 * ["noise=6:0.5:0.03"])
    (culprit,) = tally(*runs)["culprits"]
    assert (culprit["host"], culprit["causes"][0]["cause"]) == ("node03", "periodic-noise")


def test_a_gpu_is_known_by_its_uuid():
    names = ["long-kernels-shared", "long-kernels-quiet", "short-kernels-shared"]
    runs = [GPU_RUNS / name for name in [*names, "counts-with-counters"]]
    document = tally(*runs)
    (culprit,) = document["culprits"]
    assert culprit["gpu"] == report(runs[0])["devices"][0]["uuid"]
    assert (culprit["runs_blamed"], culprit["runs_used"], document["gpu_count"]) == (2, 3, 2)
    assert [cause["cause"] for cause in culprit["causes"]] == ["gpu-shared"]
    assert culprit["gpu"] in lagline("report", *runs).stdout


def test_ranks_are_grouped_by_host(tmp_path):
    simulate(tmp_path, "ranks=48", "ranks-per-host=4", "seconds=4", "step=0.02", "hog=8-11:1:3:0.5")
    hosts = report(tmp_path)["hosts"]
    assert [host["rank_ranges"] for host in hosts] == [f"{r}-{r + 3}" for r in range(0, 48, 4)]
    assert [host["host"] for host in hosts if host["preempted_s"] > 0.9] == ["node02"]
    text = lagline("report", tmp_path).stdout
    assert "ranks 8-11 on node02" in text
    assert "12 hosts: node[00-11]" in text
