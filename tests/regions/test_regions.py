"""The regions API needs no library, does nothing by itself, and is recorded under Lagline."""

import json
from pathlib import Path

import pytest
from support import ROOT, calls_of, execute, record

HERE = Path(__file__).parent
BUILDS = {
    "c": ["gcc", "-std=c89", HERE / "phases.c"],
    "c, not position-independent": ["gcc", "-O2", "-fno-pie", "-no-pie", HERE / "phases.c"],
    "c++": ["g++", "-std=c++11", "-O2", HERE / "phases.cpp"],
    "fortran": [
        "gfortran",
        "-std=f2003",
        ROOT / "include/lagline/regions.f90",
        HERE / "phases.f90",
    ],
}


def build(folder, language):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    execute(*BUILDS[language], *strict, f"-I{ROOT}/include", "-o", "phases", cwd=folder)
    return folder / "phases"


def counts(document):
    return {name: row["count"] for name, row in calls_of(document, 0, "user").items()}


@pytest.mark.parametrize("language", BUILDS)
def test_regions_are_recorded_only_under_lagline(tmp_path, language):
    program = build(tmp_path, language)
    before = set(tmp_path.iterdir())
    alone = execute(program, cwd=tmp_path)
    assert (alone.stdout, alone.stderr, set(tmp_path.iterdir())) == ("ok\n", "", before)

    result, document = record(tmp_path / "run", program)
    assert result.stdout == "ok\n"
    assert counts(document) == {"solve": 1, "half 0": 3, "half 1": 3}


def test_an_extra_end_leaves_a_note(tmp_path):
    _, document = record(tmp_path / "run", build(tmp_path, "c"), "extra")
    assert counts(document)["solve"] == 1
    assert "no open region" in json.dumps(document)
