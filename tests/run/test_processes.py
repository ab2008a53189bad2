"""The program behaves the same, whatever it does to its process."""

import os
import re
import shutil
import sys
from ctypes.util import find_library

import pytest
from run.subjects import HOSTILE, PROGRAMS, counts, mappings_of
from support import GUEST, ROOT, execute, lagline, record, report


def record_same(run, *command, **options):
    """Records a command, and checks that it prints what it prints alone."""
    bare = execute(*command, **options)
    result, document = record(run, *command, flags=["-q"], **options)
    assert (result.stdout, result.stderr) == (bare.stdout, bare.stderr)
    assert mappings_of(run) == []
    return document


@pytest.mark.parametrize(
    "mode, expected",
    [
        ("children", {"parent": 7, "child": 5}),
        ("exec", {"before": 3}),
        ("dlopen", {"loaded": 600}),
        ("threads", {"short-lived": 3000}),
        ("coroutines", {"coroutine": 100}),
    ],
)
def test_counts_are_exact(run, mode, expected):
    document = record_same(run, HOSTILE, mode)
    assert counts(document) == expected
    assert document["complete"]
    assert len(list(run.glob("*.process"))) == len(expected)


def test_errno_is_kept(run):
    assert sum(counts(record_same(run, HOSTILE, "errno")).values()) == 20000


def test_calls_from_signal_handlers(run):
    found = counts(record_same(run, HOSTILE, "handlers"))
    assert sum(count for name, count in found.items() if name != "handler") >= 300_000


def test_nothing_lands_in_the_programs_files(run, tmp_path):
    _, document = record(run, HOSTILE, "descriptors", tmp_path / "own")
    assert (tmp_path / "own").read_text() == "mine"
    assert document["complete"] and counts(document) == {"step": 20}


def test_full_tables_keep_exact_totals(run):
    found = counts(record_same(run, HOSTILE, "overflow"))
    assert found.pop("leaf") == 1 << 14
    assert sum(found.values()) == 10000 + 100
    assert len(found) < 5000 and found["(other)"] > 5000


def test_another_allocator(run):
    allocator = find_library("jemalloc") or pytest.skip("needs libjemalloc2")
    document = record_same(run, HOSTILE, "children", env={"LD_PRELOAD": allocator})
    assert counts(document) == {"parent": 7, "child": 5}


@pytest.mark.parametrize("flag", ["-static-libstdc++", "-fsanitize=address"])
def test_a_program_with_its_own_runtime(run, tmp_path, flag):
    program = tmp_path / "program"
    source = tmp_path / "throws.cpp"
    source.write_text(
        "#include <lagline/regions.h>\n"
        'int main() { try { lagline::ScopedRegion r("try"); throw 3; } catch (int) {} }'
    )
    execute("c++", flag, f"-I{ROOT}/include", "-o", program, source, "-ldl")
    assert counts(record_same(run, program)) == {"try": 1}


def test_a_static_program_runs_and_is_explained(run, tmp_path):
    program = tmp_path / "program"
    execute("cc", "-static", "-DNAME=f", f"-I{ROOT}/include", "-o", program, PROGRAMS / "named.c")
    result = lagline("run", "-o", run, program)
    assert result.stdout == "named\n"
    assert "linked statically" in " ".join(result.stderr.split())


@pytest.mark.skipif(not shutil.which("musl-gcc"), reason="needs musl-tools")
def test_a_musl_program_runs_and_is_explained(run, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 7; }")
    execute("musl-gcc", "-o", "program", "main.c", cwd=tmp_path)
    result = lagline("run", "-o", run, tmp_path / "program", status=7)
    assert "uses musl" in " ".join(result.stderr.split())
    assert not run.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_setuid_program_runs_and_is_explained(run, tmp_path):
    program = shutil.copy(HOSTILE, tmp_path)
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    result = lagline("run", "-o", run, program, "plain")
    assert result.stdout == "plain done\n"
    assert "setuid" in result.stderr


POOL = "import multiprocessing as m\nwith m.Pool(2) as p: print(p.map(abs, range(-5, 0)))"
EVERYDAY = {
    "bash": "for i in 1 2 3; do (echo $i | sed s/^/n/) & wait; done; exec 5>&1; echo `id -u` >&5",
    "make": "echo 'int main(){return 0;}' > a.c; rm -f a; make a && ./a",
    "git": "rm -rf g; git init -q g; cd g; echo a > a; git add a; git status -s; git write-tree",
    "python3": f"{sys.executable} -c '{POOL}'",
    "gdb": "gdb -q -nx -batch -ex run -ex 'print $_exitcode' --args sh -c 'exit 3' | tail -n 1",
    "node": 'node -e \'console.log(require("child_process").execSync("echo hi").toString())\'',
}


@pytest.mark.parametrize("program", EVERYDAY)
def test_everyday_programs_behave_the_same(run, tmp_path, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    record_same(run, "bash", "-ec", EVERYDAY[program], cwd=tmp_path)
    assert len(list(run.glob("*.process"))) <= 1


def test_the_library_needs_only_libc():
    needed = re.findall(r"NEEDED.*\[(.*)\]", execute("readelf", "-d", GUEST).stdout)
    assert "libc.so.6" in needed
    assert all(re.match(r"lib(c|dl|pthread|rt)\.so|ld-linux", name) for name in needed), needed


def test_the_library_has_no_global_constructor():
    # One that fills a table costs every process of a job a page fault for each page of it.
    symbols = execute("nm", GUEST).stdout
    assert "on_library_load" in symbols and "_GLOBAL__sub_I" not in symbols


def test_the_library_exports_only_what_it_intercepts():
    lines = execute("nm", "-D", "--defined-only", GUEST).stdout.splitlines()
    exported = [name for _, kind, name in map(str.split, lines) if kind.isupper() or kind in "ui"]
    intercepted = r"(?i:mpix?_)\w+|kokkosp_\w+|InitializeInjection\w*|cupti\w+|lagline_\w+"
    from_libc = r"_exit|_Exit|exec[lv]p?e?|dlclose|dlsym|getenv|syscall|prctl|m(un)?lockall"
    threads = (
        r"GOMP_parallel\w*|ompt_start_tool|sem_(timed|clock)?wait|cnd_(timed)?wait|thrd_join"
        r"|pthread_(cond_(timed|clock)?wait|barrier_wait|(timed|clock)?join(_np)?)"
    )
    table = ROOT / "src" / "probes" / "posix" / "functions.def"
    listed = re.findall(r"^\w+\((\w+),", table.read_text(), re.M)
    files = "|".join([*listed, "fclose|vfork|sigaltstack|f?printf|__f?printf_chk"])
    gloo = r"_ZN4gloo\w+|_ZN4c10d(11PrefixStoreC1|16ProcessGroupGloo7enqueue)\w+"
    names = f"{intercepted}|{from_libc}|{threads}|{files}|{gloo}"
    allowed = rf"({names})(@@?GLIBC_[\d.]+)?|GLIBC_[\d.]+"
    assert "MPI_Send" in exported
    assert [name for name in exported if not re.fullmatch(allowed, name)] == []


def test_a_run_holds_no_environment_or_arguments_and_follows_the_umask(run):
    lagline("run", "-o", run, HOSTILE, "plain", "s3cret", env={"TOKEN": "s3cret"}, umask=0o027)
    assert {file.stat().st_mode & 0o777 for file in run.iterdir()} == {0o640}
    assert run.stat().st_mode & 0o777 == 0o750
    unpacked = execute(HOSTILE.parent.parent / "format" / "dump_run", run).stdout
    assert "hostile" in unpacked and "s3cret" not in unpacked


def test_a_label_stays_text(run):
    label = b'<b>=1+1 \x1b[2J\xff"\\'.decode(errors="surrogateescape")
    result = lagline("run", "-o", run, HOSTILE, "label", label)
    text = lagline("report", run).stdout
    assert "<b>=1+1" in text and "\x1b" not in text + result.stderr
    (name,) = counts(report(run))
    assert name.startswith("<b>=1+1 \x1b[2J") and name.endswith('"\\')


def test_a_program_under_thread_sanitizer(run, tmp_path):
    program = tmp_path / "program"
    source = tmp_path / "threads.cpp"
    source.write_text(
        "#include <lagline/regions.h>\n#include <thread>\n"
        'int sum; void add() { lagline::ScopedRegion r("add"); ++sum; }\n'
        "int main() { std::thread(add).join(); std::thread(add).join(); return sum - 2; }"
    )
    execute("c++", "-fsanitize=thread", f"-I{ROOT}/include", "-o", program, source, "-ldl")
    # Older sanitizers cannot cope with as much address randomisation as newer kernels have.
    assert counts(record_same(run, "setarch", "-R", program)) == {"add": 2}
