"""What `cmake --install` and CPack make, used as a user would."""

import re
import shlex
import shutil

import pytest
from support import BUILD, ROOT, calls_of, execute, report


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    execute("cmake", "--install", BUILD, "--prefix", folder / "first", umask=0o077)
    return (folder / "first").rename(folder / "moved é")


def options_by_command(prefix):
    """As --help lists them."""
    lagline = prefix / "bin" / "lagline"
    commands = re.findall(r"^  (\w+) ", execute(lagline, "--help").stdout, re.M)
    assert {"run", "report"} < set(commands)
    helps = {command: execute(lagline, command, "--help").stdout for command in commands}
    pattern = r"^ +(?:-\w, *)?(--[\w-]+)"
    return {command: set(re.findall(pattern, text, re.M)) for command, text in helps.items()}


def test_a_moved_installation_records_through_a_link(prefix, tmp_path, run):
    (tmp_path / "lagline").symlink_to(prefix / "bin" / "lagline")
    source = ROOT / "tests" / "package" / "programs" / "mixed.c"
    execute("cc", "-fopenmp", f"-I{prefix}/include", "-o", tmp_path / "mixed", source, "-ldl")
    result = execute("./lagline", "run", "-o", run, "--", "./mixed", cwd=tmp_path)
    assert result.stdout == "20\n"
    assert calls_of(report(run), 0, "user")["large"]["count"] == 2

    maps = execute("./lagline", "run", "--", "cat", "/proc/self/maps", cwd=tmp_path).stdout
    assert set(re.findall(r"/.*liblagline\.so", maps)) == {f"{prefix}/lib/lagline/liblagline.so"}


def test_all_may_read_the_files_whatever_the_installers_umask(prefix):
    files = [path for path in prefix.rglob("*") if path.is_file()]
    assert files and [path for path in files if not path.stat().st_mode & 0o004] == []


def test_the_man_page_has_every_option_under_its_command(prefix):
    if not shutil.which("groff"):
        pytest.skip("needs groff-base")
    page = prefix / "share" / "man" / "man1" / "lagline.1"
    shown = execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page)
    assert shown.stderr == ""
    parts = re.split(r"^   lagline (\w+) .*", shown.stdout, flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2]))
    for command, options in options_by_command(prefix).items():
        listed = re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", sections.pop(command), re.M)
        assert {*listed, "--help"} == options
    assert sections == {}
    assert "lagline run [OPTIONS] -- COMMAND..." in shown.stdout


def completions(prefix, line):
    words = line.split(" ")
    script = f"""
        . {shlex.quote(f"{prefix}/share/bash-completion/completions/lagline")}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _lagline; echo "${{COMPREPLY[@]}}" """
    result = execute("bash", "-uc", script)
    assert result.stderr == ""
    return set(result.stdout.split())


def test_every_command_and_option_is_completed(prefix):
    expected = options_by_command(prefix)
    assert completions(prefix, "lagline ") == {*expected, "--help", "--version"}
    for command, options in expected.items():
        assert completions(prefix, f"lagline {command} --") == options


@pytest.mark.parametrize(
    "line, expected",
    [
        ("lagline rep", "report"),
        ("lagline export my-run --format ", "perfetto otf2 sqlite csv folded pprof"),
        ("lagline graph --by ", "function site path"),
        ("lagline run -o my-run --tra", "--trace"),
        ("lagline run -o my-run -- sha256s", "sha256sum"),
        # With no candidates bash completes file names.
        ("lagline report ", ""),
        ("lagline run -o ", ""),
        ("lagline run -- ./solver --tra", ""),
        ("lagline run ./solver --tra", ""),
    ],
)
def test_completion_follows_the_place_on_the_line(prefix, line, expected):
    assert completions(prefix, line) == set(expected.split())


def test_the_deb_names_its_libraries_and_holds_an_installation(prefix, tmp_path):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("needs dpkg-dev")
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, "-G", "DEB")
    (package,) = tmp_path.glob("lagline_*.deb")
    depends = execute("dpkg-deb", "--field", package, "Depends").stdout
    assert {"libc6", "libdw1", "libsqlite3-0", "libzstd1"} < set(re.findall(r"[\w-]+", depends))
    assert "mpi" not in depends

    execute("dpkg-deb", "--extract", package, tmp_path / "root")
    usr = tmp_path / "root" / "usr"
    files = [{path.relative_to(top) for path in top.rglob("*")} for top in (usr, prefix)]
    assert files[0] == files[1]
    assert "BSD" in (usr / "share/doc/lagline/licences/libzstd-dev").read_text()


def test_fetching_the_whole_project_needs_only_the_fatbin_librarys_dependencies(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
        project(Consumer LANGUAGES CXX)
        include(FetchContent)
        FetchContent_Declare(lagline SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(lagline)
        add_executable(find_kernel "{ROOT}/tests/fatbin/consumer/find_kernel.cpp")
        target_link_libraries(find_kernel PRIVATE lagline::fatbin)"""
    )
    absent = ["CLI11", "fmt", "PkgConfig", "SQLite3", "ZLIB", "GTest"]
    options = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in absent]
    execute("cmake", "-S", tmp_path, "-B", tmp_path / "build", *options)
    targets = execute("cmake", "--build", tmp_path / "build", "--target", "help").stdout
    # Object files are listed too, under the checkout's path.
    assert set(re.findall(r"(?<![/\w-])lagline\w*(?=:|$)", targets, re.M)) == {"lagline_fatbin"}
