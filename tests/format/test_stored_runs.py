"""Runs that were stored by each format version open whole, and damage never passes as whole."""

import json
import os
import random
import resource
import shutil
from pathlib import Path

import pytest
from support import lagline, report

STORED = Path(__file__).parent / "stored"
RUNS = sorted(path for path in STORED.glob("*/*") if path.is_dir())


def measured(document):
    """What was measured, as opposed to concluded: a better analysis may not change it."""

    def columns(key, names):
        return sorted([row[name] for name in names.split()] for row in document[key])

    return {
        "complete": document["complete"],
        "start_unix_s": document["start_unix_s"],
        "ranks": columns("ranks", "rank host pid stopped_in ended peak_rss_bytes"),
        "calls": columns("calls", "rank domain name count bytes time_s"),
        "messages": columns("messages", "from to count bytes"),
        "files": columns("files", "path calls read_bytes write_bytes"),
        "counters": columns("counters", "rank name value"),
        "functions": columns("functions", "function samples"),
    }


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_a_stored_run_gives_its_report(run):
    expected = json.loads(run.with_suffix(".json").read_text())
    document = report(run)
    found = measured(document)
    for row, expected_row in zip(found["calls"], expected["measured"]["calls"]):
        assert row[-1] == pytest.approx(expected_row[-1], rel=1e-6, abs=1e-9)
        row[-1] = expected_row[-1]
    assert found == {"files": [], "counters": [], "functions": [], **expected["measured"]}
    functions = {frame["function"] for site in document["sites"] for frame in site["path"]}
    assert expected["function"] in functions
    if "incident" in expected:
        top = document["incidents"][0]
        assert {key: top[key] for key in expected["incident"]} == expected["incident"]


@pytest.mark.parametrize("pack", sorted(STORED.glob("*/*.lagline")), ids=lambda pack: pack.name)
def test_a_stored_pack_gives_its_folders_figures(pack):
    assert measured(report(pack)) == measured(report(pack.with_suffix("")))


def test_the_current_format_has_stored_runs(tmp_path):
    lagline("run", "-o", tmp_path, "true")
    version = (tmp_path / "lagline-run.txt").read_text().split()[1]
    assert f"format-{version}" in {run.parent.name for run in RUNS}


@pytest.mark.parametrize("name", ["job.names", "command.exit", "lagline-run.txt"])
def test_a_file_that_was_emptied_is_noticed(name, tmp_path):
    copy = shutil.copytree(STORED / "format-1/every-domain", tmp_path / "run")
    (copy / name).write_bytes(b"")
    assert not report(copy)["complete"]


def damage(data, chance):
    if chance.random() < 0.4:
        return data[: chance.randrange(len(data))]
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 20])):
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    return bytes(data)


def limit_memory_and_time():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def test_a_damaged_run_is_incomplete_or_unchanged(tmp_path):
    whole = {run: report(run) for run in RUNS}
    copies = {run: shutil.copytree(run, tmp_path / str(i)) for i, run in enumerate(RUNS)}
    incomplete = 0
    cases = int(os.environ.get("LAGLINE_TEST_DAMAGES", "150"))
    for seed in range(cases):
        chance = random.Random(seed)
        run = chance.choice(RUNS)
        file = chance.choice(sorted(copies[run].iterdir()))
        original = file.read_bytes()
        file.write_bytes(damage(original, chance))
        result = lagline(
            "report", copies[run], "--json", status=None, preexec_fn=limit_memory_and_time
        )
        file.write_bytes(original)
        if result.returncode == 1 and file.suffix == ".txt" and "newer" in result.stderr:
            continue
        assert result.returncode == 0, (seed, result.stderr)
        document = json.loads(result.stdout)
        incomplete += not document["complete"]
        if document["complete"]:
            for key in ("start_unix_s", "wall_s", "coverage", "efficiency"):
                assert document[key] == whole[run][key], (seed, key)
            assert measured(document) == measured(whole[run]), seed
    assert incomplete > cases / 2
