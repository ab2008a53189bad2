"""The CPU's counters, on the events that every kernel has."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import BUILD, GUEST, LAGLINE, execute, lagline, record, report, source_of

SAMPLED = BUILD / "tests" / "samples" / "sampled"
HAS_PMU = any(Path("/sys/bus/event_source/devices").glob("[ac][rp][mu]*"))


def counted(run, names, *mode):
    result, document = record(run, SAMPLED, *mode, flags=["--counters", ",".join(names)])
    if not source_of(document, f"counter {names[0]}")["active"]:
        pytest.skip(source_of(document, f"counter {names[0]}")["reason"])
    return result, document, {row["name"]: row["value"] for row in document["counters"]}


def test_counts_by_rank_and_class_under_every_kind_of_name(run):
    names = ["page-faults", "Minor-Faults", "FAULTS:u", "perf::perf_count_sw_page_faults"]
    _, document, values = counted(run, [*names, "task-clock"], "faults")
    for name in names:
        # The threads count, though they make no call. The child does not.
        assert 25_000 <= values[name] < 27_000
        rows = [row for row in document["class_counters"] if row["name"] == name]
        by_label = {row["where"]["label"]: row for row in rows if row["where"]["label"]}
        assert 5000 <= by_label["faulting"]["value"] < 5100
        assert by_label["faulting"]["count"] == 50
        assert by_label["quiet"]["value"] < 100
    assert all(row["device"] is None and row["rank"] == 0 for row in document["counters"])
    assert 1e6 < values["task-clock"] < 2e9 * document["wall_s"]
    assert "CPU counters by place" in lagline("report", run).stdout


@pytest.mark.skipif(HAS_PMU, reason="needs a machine with no hardware counters")
def test_what_cannot_be_counted_is_absent_and_explained(run):
    absent = ["PAPI_TOT_INS", "papi_dp_ops", "Cycles", "LLC-load-misses", "r01c2"]
    result, document, values = counted(run, ["page-faults", *absent], "faults")
    assert list(values) == ["page-faults"]
    assert {row["name"] for row in document["class_counters"]} == {"page-faults"}
    for name in absent:
        source = source_of(document, f"counter {name}")
        assert not source["active"] and "CPU" in source["reason"]
        assert name in result.stderr


def test_a_descriptor_that_the_program_took_over_is_never_read(run, tmp_path):
    own = tmp_path / "own"
    own.write_text("x" * 4096)
    _, document, values = counted(run, ["page-faults"], "descriptors", own)
    assert values["page-faults"] > 0
    assert not source_of(document, "counters by class")["active"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_without_privilege_a_kernel_event_is_never_a_silent_zero():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        shutil.copytree(GUEST.parent, folder / "lib" / "lagline")
        for file, place in ((LAGLINE, "bin"), (SAMPLED, ".")):
            (folder / place).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / place)
        words = ["run", "-o", "run", "--counters", "context-switches"]
        command = [folder / "bin" / "lagline", *words, "./sampled", "faults"]
        execute(*command, user=65534, cwd=folder)
        document = report(folder / "run")
    source = source_of(document, "counter context-switches")
    assert [row["value"] > 0 for row in document["counters"]] == ([True] * source["active"])
    assert source["active"] or "perf_event_paranoid" in source["reason"]


@pytest.mark.parametrize(
    "names, cause",
    [
        ("page-fault", "page-fault"),
        ("PAPI_NO_SUCH", "PAPI_NO_SUCH"),
        ("cs:u", "always be 0"),
        (",".join(f"r{number}" for number in range(9)), "at most 8"),
    ],
)
def test_a_wrong_name_is_refused_before_the_job_starts(run, names, cause):
    assert cause in lagline("run", "-o", run, "--counters", names, "true", status=2).stderr
    assert not run.exists()


def test_every_listed_name_is_taken(tmp_path):
    listing = lagline("doctor", "--cpu-counters").stdout.split("\n\n")[0]
    names = listing.replace(",", " ").split()
    assert "PAPI_TOT_CYC" in names
    for first in range(0, len(names), 8):
        some = ",".join(names[first : first + 8])
        lagline("run", "-q", "-o", tmp_path / str(first), "--counters", some, "sh", "-c", ":")
