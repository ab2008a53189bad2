"""Programs without Kokkos that look for its tools' hooks, and find Lagline's."""

import re

import pytest
from kokkos.built import FOLDER, counts_of
from support import GUEST, calls_of, execute, record

PROBER, WITH_TOOL = FOLDER / "kokkos_prober", FOLDER / "kokkos_prober_with_tool"


@pytest.mark.parametrize("start", ["init", "none"])
def test_every_hook_bears_zeroes_in_any_order(tmp_path, start):
    hooks = re.findall(r"kokkosp_\w+", execute("nm", "-D", GUEST).stdout)
    assert len(hooks) > 30
    left_out = {"kokkosp_print_help", *(["kokkosp_init_library"] if start == "none" else [])}
    hooks = [hook for hook in hooks if hook not in left_out]
    command = [PROBER, start, *hooks, *reversed(hooks)]
    result, document = record(tmp_path / "run", *command, status=7)
    assert result.stdout == execute(*command, status=7).stdout == "errno kept\n"
    assert calls_of(document, 0, "kokkos").get("own", {}).get("count") == {"init": 5}.get(start)


@pytest.mark.parametrize("flags", [[], ["--no-kokkos"]])
def test_a_tool_that_the_program_links_and_calls_keeps_its_calls(tmp_path, flags):
    result, _ = record(tmp_path / "run", WITH_TOOL, "init", flags=flags, status=7)
    assert result.stdout == execute(WITH_TOOL, "init", status=7).stdout
    assert counts_of("brief", result.stdout)["for own"] == 5
