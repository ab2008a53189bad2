"""The manual's pages, and what `lagline --help` says of the commands."""

import functools
import re

import pytest
from support import ROOT, lagline

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.S | re.M)

on_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks_of(page, *languages):
    """The fenced blocks in those languages, or all."""
    blocks = FENCE.findall(page.read_text())
    return [text for language, text in blocks if language in languages or not languages]


def prose_of(page):
    return FENCE.sub("", page.read_text())


def code_spans(text):
    return [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", text)]


@functools.cache
def commands():
    listing = lagline("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]
