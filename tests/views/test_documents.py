"""The manual names every key of the JSON documents. json_doc_test.cpp does so for the report."""

import json
import re

import pytest
from simulator import simulate
from support import ROOT, lagline


def keys_of(value):
    if isinstance(value, dict):
        inner = [each for key, each in value.items() if key not in ("where", "path")]
        return set(value) | keys_of(inner)
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


@pytest.fixture(scope="module", name="runs")
def simulate_two(tmp_path_factory):
    runs = [tmp_path_factory.mktemp("documents") / "run" for _ in range(2)]
    for ranks, run in enumerate(runs, 3):
        simulate(run, f"ranks={ranks}", "seconds=4", "hog=1:1:2.5:0.5")
    return runs


@pytest.mark.parametrize(
    "command, count, pages, some_key",
    [
        ("diff", 2, "diff", "after_count"),
        ("graph", 1, "graph", "id"),
        ("report", 2, "scale runs", "gpu"),
        ("list", 1, "list", "state"),
    ],
)
def test_a_page_names_each_key_of_its_document(runs, command, count, pages, some_key):
    keys = keys_of(json.loads(lagline(command, *runs[:count], "--json").stdout))
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages.split())
    spans = re.findall(r"`([^`\n]+)`", text)
    assert some_key in keys and keys <= set(re.findall(r"\w+", " ".join(spans)))
