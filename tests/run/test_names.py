"""Code gets its right name or none, never a wrong one."""

import json
import re
import shutil

import pytest
from run.subjects import PROGRAMS
from support import ROOT, execute, lagline, record, report

SOURCE = PROGRAMS / "named.c"
CALL_LINE = 1 + next(
    number for number, line in enumerate(SOURCE.open()) if "The line of the call" in line
)


def build(path, name, *flags):
    execute("cc", "-O2", f"-DNAME={name}", f"-I{ROOT}/include", *flags, "-o", path, SOURCE, "-ldl")
    return path


def sites(document, label):
    return [site for site in document["sites"] if site["name"] == label and site["path"]]


def frames(document, label):
    (site,) = sites(document, label)
    return site["path"]


def functions(document, label):
    return [frame["function"] for frame in frames(document, label)]


@pytest.mark.parametrize(
    "flags",
    [["-pie", "-fPIE"], ["-no-pie"], ["-Wl,--build-id=none"], ["-fno-omit-frame-pointer"]],
    ids=str,
)
def test_function_file_and_line_through_inlining(run, tmp_path, flags):
    _, document = record(run, build(tmp_path / "program", "solve", "-g", *flags))
    names = functions(document, "here")
    start = names.index("inlined")
    assert names[start : start + 4] == ["inlined", "solve", "enter_library", "main"]
    frame = frames(document, "here")[start]
    assert frame["file"].endswith("named.c") and frame["line"] == CALL_LINE


def test_a_stripped_program_has_offsets_not_neighbours_names(run, tmp_path):
    _, document = record(run, build(tmp_path / "program", "solve", "-s", "-rdynamic"))
    hidden, exported = frames(document, "solve")[:2]
    assert hidden["function"] is None and "program" in hidden["module"]
    assert exported["function"] in ("enter_library", "main")


def test_a_separate_debug_file(run, tmp_path):
    program = build(tmp_path / "program", "solve", "-g")
    execute("objcopy", "--only-keep-debug", program, f"{program}.debug")
    execute("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    assert "inlined" in functions(record(run, program)[1], "here")


def test_a_debug_file_of_the_programs_own_name(run, tmp_path):
    program = build(tmp_path / "program", "solve", "-g")
    (tmp_path / ".debug").mkdir()
    execute("objcopy", "--only-keep-debug", program, tmp_path / ".debug" / "program")
    execute("objcopy", "--strip-all", program)
    assert "inlined" in functions(record(run, program)[1], "here")


def test_libraries_that_follow_each_other_at_one_address(run, tmp_path):
    names = ["first", "other"]
    libraries = [build(tmp_path / f"{n}.so", n, "-DLIBRARY", "-shared", "-fPIC") for n in names]
    _, document = record(run, build(tmp_path / "program", "solve"), *libraries)
    assert [functions(document, name)[0] for name in names] == names
    assert len(sites(document, "here")) == 2


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=str)
def test_names_are_saved_and_never_taken_from_a_rebuilt_program(run, tmp_path, flags):
    program = build(tmp_path / "program", "solve", *flags)
    record(run, program)
    bare = shutil.copytree(run, tmp_path / "bare", ignore=shutil.ignore_patterns("*.names"))
    assert functions(report(bare), "solve")[0] == "solve"

    build(program, "an_impostor_with_a_longer_name", *flags)
    assert functions(report(run), "solve")[0] == "solve"
    assert functions(report(bare), "solve")[0] is None
    assert "impostor" not in json.dumps(report(bare)) + lagline("report", bare).stdout


def test_a_program_started_through_the_loader_keeps_its_names(run, tmp_path):
    program = build(tmp_path / "program", "solve", "-g")
    loader = re.search(r"interpreter: (.*)\]", execute("readelf", "-l", program).stdout)[1]
    _, document = record(run, loader, "./program", cwd=tmp_path)
    assert "solve" in functions(document, "here")
    assert document["ranks"][0]["executable"] == str(program)
