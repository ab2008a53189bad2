"""What the manual names exists: flags, links, paths and folders."""

import os
import re

import pytest
from docs import PAGES, blocks_of, code_spans, commands, on_each_page, prose_of
from support import ROOT, lagline

FLAG = r"(?<![\w-])--?[a-z][\w-]*"
ARCHITECTURE = ROOT / "docs" / "architecture.md"


def typed_commands(page):
    """Of each `lagline COMMAND ...`, the words that are Lagline's own."""
    lines = "\n".join(blocks_of(page)).replace("\\\n", " ").splitlines()
    for line in lines + code_spans(prose_of(page)):
        for found in re.finditer(r"(?:^ *|bin/|[$|;&] ?|\w |-- )lagline ([a-z]+\b.*)", line):
            own = re.split(r" -- | [|#>&;] |;| &$|  ", found[1])[0]
            yield own.split()


@on_each_page
def test_the_parser_takes_every_flag(page):
    """It names the first option that it does not know, and then does nothing."""
    for command, *words in typed_commands(page):
        assert command in commands() + ["help"], (command, words)
        for flag in re.findall(FLAG, " ".join(words)):
            if flag not in ("-h", "--help"):
                value = ["1"] if re.search(rf"{flag} [A-Z]", options_help(command)) else []
                error = lagline(command, flag, *value, "--the-end", status=2).stderr
                assert "unknown option '--the-end'" in error, (command, words)


def options_help(command):
    """The names and values of a command's options, such as `-o RUN`, `--output RUN`."""
    text = lagline(command, "--help").stdout
    options = re.findall(r"^  (-\S+)( [A-Z]+)?", text, re.M)
    return " ".join(name + value for names, value in options for name in names.split(","))


def test_each_command_has_a_page_with_its_flags_and_no_others():
    for command in commands():
        page = ROOT / "docs" / f"{command}.md"
        rows = [line for line in prose_of(page).splitlines() if line.startswith("|")]
        named = set(re.findall(FLAG, " ".join(code_spans("\n".join(rows)))))
        leading = {
            flag
            for row in rows
            if re.match(r"\| `-(-|\w\b)", row)
            for flag in first_cell_flags(row)
        }
        flags = set(re.findall(FLAG, options_help(command))) - {"-h", "--help"}
        assert leading <= flags <= named, (command, leading - flags, flags - named)


def first_cell_flags(row):
    return re.findall(FLAG, row.split("|")[1])


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    links = re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@on_each_page
def test_links_resolve(page):
    for target, anchor in links_of(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors_of(target), (target, anchor)


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links_of(PAGES[0])}


@on_each_page
def test_named_paths_exist(page):
    code = "\n".join(blocks_of(page, "sh", "") + code_spans(prose_of(page)))
    tops = "src|tests|bench|scripts|examples|cmake|packaging|docs|\\.ci"
    for path in re.findall(rf"(?<![\w/.$-])(?:{tops})/[\w./*-]*", code):
        path = path.rstrip("./")
        # A benchmark's program goes by its source's name.
        assert any(ROOT.glob(path)) or any(ROOT.glob(f"{path}.c*")), path


@on_each_page
def test_scripts_can_be_started_as_written(page):
    for line in "\n".join(blocks_of(page) + code_spans(prose_of(page))).splitlines():
        if script := re.match(r"bench/\S+\.(py|sh)|scripts/[a-z]\S+", line):
            assert os.access(ROOT / script[0], os.X_OK), line


def test_the_architecture_names_every_folder():
    def has_files(folder):
        return any(path.is_file() and path.suffix != ".pyc" for path in folder.rglob("*"))

    folders = [*ROOT.glob("src/*"), *ROOT.glob("src/*/*")]
    folders += [path for path in ROOT.iterdir() if (path / "CMakeLists.txt").exists()]
    named = {ROOT / span for span in code_spans(prose_of(ARCHITECTURE))} | {ROOT / "src"}
    assert {folder for folder in folders if has_files(folder)} - named == set()


@pytest.mark.parametrize("part", sorted(path.name for path in ROOT.glob("src/*/") if path.is_dir()))
def test_a_folder_includes_from_those_that_the_architecture_gives(part):
    (row,) = re.findall(rf"^\| `src/{part}/` \|.*\|(.*)\|$", prose_of(ARCHITECTURE), re.M)
    sources = [path for path in (ROOT / "src" / part).rglob("*") if path.suffix in (".h", ".cpp")]
    text = "".join(path.read_text() for path in sources)
    assert set(re.findall(r'#include "(\w+)/', text)) - {part} == set(re.findall(r"\w+", row))


def test_a_stage_of_the_analysis_includes_only_from_those_before_it():
    stages = re.findall(r"^\| `src/analysis/(\w+)/` \|", prose_of(ARCHITECTURE), re.M)
    assert len(stages) > 5
    for number, stage in enumerate(stages):
        for path in (ROOT / "src/analysis" / stage).rglob("*.[hc]*"):
            included = set(re.findall(r'#include "analysis/([\w.]+)', path.read_text()))
            assert included <= set(stages[: number + 1]), path
