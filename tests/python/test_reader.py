"""The reader of Python's frames against what each real interpreter says of itself."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from python.interpreters import PROGRAMS, UNREADABLE, every_python, running
from support import BUILD, execute

READER = BUILD / "tests" / "python" / "read_python"


def read_stacks(pid, times=1):
    """Each reading's thread, flags and frames."""
    output = subprocess.check_output([READER, "stacks", str(pid), str(times)], timeout=240)
    rows = (line.split("\t") for line in os.fsdecode(output).splitlines())
    return [(int(tid), flags.split(), frames) for tid, flags, *frames in rows]


def offsets_in(text):
    return dict(line.split() for line in text.splitlines())


@every_python
def test_the_offsets_are_those_of_the_headers(python, tmp_path):
    folder = execute(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    include = Path(folder.stdout.strip())
    if not (include / "Python.h").exists():
        pytest.skip("its headers are not installed")
    source = Path(__file__).parent / "header_layout.c"
    execute("cc", "-w", f"-I{include}", source, "-o", tmp_path / "headers")
    expected = offsets_in(execute(tmp_path / "headers").stdout)
    with running(python, "-c", "print(flush=True); input()") as (process, _):
        used = offsets_in(execute(READER, "layout", process.pid).stdout)
    assert used == {**dict.fromkeys(used, "0"), **expected}


@every_python
@pytest.mark.parametrize("how", ["direct", "fork"])
def test_stacks_are_those_that_python_sees(python, how):
    with running(python, PROGRAMS / "poses.py", how) as (process, line):
        truth = json.loads(line)
        found = {tid: (flags, frames) for tid, flags, frames in read_stacks(truth["pid"])}
        process.stdin.close()
    assert found[truth["pid"]][1][-1].startswith("<module>|")
    for name, (tid, frames) in truth["poses"].items():
        flags = {"deep": ["cut"], "import": ["import"]}.get(name, [])
        assert found[tid] == (flags, frames[:256]), name


@every_python
def test_every_instruction_has_the_line_that_python_gives_it(python):
    minor, tables = json.loads(execute(python, PROGRAMS / "line_tables.py").stdout)
    question = "".join(f"{first} {2 * len(lines)} {table}\n" for first, table, lines in tables)
    answers = execute(READER, "lines", minor, input=question).stdout.splitlines()
    assert len(answers) == len(tables) > 200
    for (_, _, lines), answer in zip(tables, answers):
        found = [int(line) for line in answer.split()]
        assert found == [ours if line is None else line for line, ours in zip(lines, found)]


@every_python
def test_code_at_a_reused_address_never_has_the_old_name(python):
    names = set()
    with running(python, PROGRAMS / "churn.py") as (process, _):
        while len(names) < 40:
            for _, _, frames in read_stacks(process.pid, 5000):
                if not frames or not frames[0].startswith("f"):
                    continue
                name, file, line = frames[0].split("|")
                number = int(name[1:])
                assert file == f"{number}.py" and int(line) - number % 7 in (1, 2)
                assert frames[1:] == [f"<module>|{PROGRAMS / 'churn.py'}|11"]
                names.add(name)
            assert process.poll() is None


@every_python
def test_damaged_memory_is_survived(python):
    with running(python, PROGRAMS / "poses.py") as (process, _):
        image = subprocess.check_output([READER, "image", str(process.pid)])
    output = subprocess.check_output([READER, "damage", "400"], input=image, timeout=240)
    frames, changed = map(int, output.split())
    assert frames > 256 and 0 < changed < 400


@pytest.mark.parametrize("python", UNREADABLE)
def test_an_unknown_interpreter_is_refused_with_a_reason(python):
    with running(python, "-uc", "import sys; print(1); sys.stdin.read()") as (process, _):
        assert "can" in execute(READER, "stacks", process.pid, status=1).stderr
