"""Lagline as the host of other Kokkos tools."""

import shutil

import pytest
from kokkos.built import (
    BRIEF,
    FILTER,
    FULL,
    SCENARIOS,
    WITH_MPI,
    counts_of,
    needs_kokkos,
    needs_mpi,
)
from support import GUEST, calls_of, execute, lagline, mpirun, record, report, source_of

pytestmark = needs_kokkos

EVERY_HOOK = [SCENARIOS, "every-hook", "--kokkos-tools-args=-v deep"]
NEW, OLD = "KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"


def run_with(tools, **options):
    return execute(*EVERY_HOOK, env={NEW: tools, OLD: tools}, **options).stdout


@pytest.fixture(scope="module")
def alone():
    """What each tool counts when Kokkos loads it."""
    counts = {
        "full": counts_of("full", run_with(FULL)),
        "brief": counts_of("brief", run_with(BRIEF)),
    }
    for of_tool in counts.values():
        assert of_tool["for axpy"] == 30 and "argument deep" in of_tool
        assert of_tool["init versioned"] == of_tool["finalize called"] == 1
        assert "end MISMATCHED" not in of_tool
    return counts


def assert_both_hosted(output, document, alone):
    assert {name: counts_of(name, output) for name in alone} == alone
    calls = calls_of(document, 0, "kokkos")
    assert (calls["axpy"]["count"], calls["dot"]["count"]) == (30, 10)
    assert not any("Tool Fence" in name for name in calls)


@pytest.mark.parametrize(
    "flags, variables, script",
    [
        (["--tool", FULL, "--tool", BRIEF], {}, []),
        ([], {NEW: f"{BRIEF};;{FULL};{GUEST}"}, []),
        ([], {NEW: FULL, OLD: BRIEF}, []),
        (["--tool", FULL], {OLD: f"{FULL};{BRIEF}"}, []),
        (["--tool", FULL], {}, ["env", f"{NEW}={BRIEF}"]),
        (["--tool", FULL], {}, ["env", f"{OLD}={BRIEF}"]),
        (["--tool", FULL], {"TOOL_SET_BY_PROGRAM": BRIEF}, []),
    ],
    ids=["options", "list", "both", "twice", "script-new", "script-old", "program"],
)
def test_tools_hosted_together_count_what_they_count_alone(
    tmp_path, alone, flags, variables, script
):
    result, document = record(tmp_path / "run", *script, *EVERY_HOOK, flags=flags, env=variables)
    assert_both_hosted(result.stdout, document, alone)
    assert "deprecated" not in result.stderr


def test_the_library_alone_hosts_the_rest_of_its_list(tmp_path, alone):
    output = run_with(f"{GUEST};{FULL};{BRIEF}", cwd=tmp_path)
    [run] = tmp_path.iterdir()
    assert_both_hosted(output, report(run), alone)


def test_a_relative_path_holds_in_another_folder(tmp_path):
    shutil.copy(BRIEF, tmp_path / "my tool.so")
    command = ["env", "-C", "/", *EVERY_HOOK]
    result, _ = record(tmp_path / "run", *command, flags=["--tool", "my tool.so"], cwd=tmp_path)
    assert counts_of("brief", result.stdout)["for axpy"] == 30


def test_a_tool_that_loads_the_next_one_keeps_it_to_itself(tmp_path):
    flags = ["--tool", FILTER, "--tool", BRIEF, "--tool", FULL]
    result, _ = record(tmp_path / "run", *EVERY_HOOK, flags=flags)
    filtered = counts_of("brief", result.stdout)
    assert filtered["init versioned"] == filtered["finalize called"] == 1
    assert filtered["for axpy"] == 30 and "push step" not in filtered
    assert counts_of("full", result.stdout)["push step"] == 10


@pytest.mark.parametrize("tools, fencing", [([], 0), ([BRIEF], 0), ([BRIEF, FULL], 1)])
def test_kokkos_fences_only_for_a_tool_that_asks(tmp_path, tools, fencing):
    flags = [word for tool in tools for word in ("--tool", tool)]
    result, _ = record(tmp_path / "run", SCENARIOS, "fencing", flags=flags)
    assert f"fencing {fencing}\n" in result.stdout


def test_the_tuning_hooks_reach_the_tool_that_tunes(tmp_path):
    alone = execute(SCENARIOS, "tuning", env={NEW: FULL, OLD: FULL}).stdout
    flags = ["--tool", BRIEF, "--tool", FULL]
    hosted = record(tmp_path / "run", SCENARIOS, "tuning", flags=flags)[0].stdout
    counts = counts_of("full", hosted)
    assert "tile 42\n" in hosted and counts == counts_of("full", alone)
    for what in ["input size", "output tile", "context begun", "goal matched", "context ended"]:
        assert counts[what] == 1
    assert "tile 1\n" in record(tmp_path / "untuned", SCENARIOS, "tuning")[0].stdout


def test_a_tool_keeps_its_own_calls_when_the_probe_is_off(tmp_path, alone):
    flags, variables = ["--no-kokkos"], {NEW: FULL, OLD: FULL}
    result, _ = record(tmp_path / "run", *EVERY_HOOK, flags=flags, env=variables)
    assert counts_of("full", result.stdout) == alone["full"]


def test_a_tool_is_finalised_when_kokkos_is_not(tmp_path):
    result, _ = record(tmp_path / "run", SCENARIOS, "unfinalised", flags=["--tool", BRIEF])
    counts = counts_of("brief", result.stdout)
    assert counts["finalize called"] == counts["push last"] == counts["pop called"] == 1


def test_a_tool_is_left_alone_after_a_failure(tmp_path):
    result, _ = record(tmp_path / "run", SCENARIOS, "failure", flags=["--tool", BRIEF], status=3)
    assert result.stdout == ""


def test_a_tools_help_is_shown(tmp_path):
    result, _ = record(tmp_path / "run", SCENARIOS, "--kokkos-tools-help", flags=["--tool", FULL])
    assert f"help of full for {SCENARIOS}" in result.stdout


def test_a_tool_on_the_programs_command_line_wins(tmp_path, alone):
    result, document = record(tmp_path / "run", *EVERY_HOOK, f"--kokkos-tools-library={BRIEF}")
    assert counts_of("brief", result.stdout) == alone["brief"]
    source = source_of(document, "kokkos")
    assert not source["active"] and "--tool" in source["reason"]


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--tool", "./absent.so"], 1, "absent.so: cannot open shared object file"),
        (["--tool", __file__], 1, "invalid ELF header"),
        (["--tool", "libm.so.6"], 1, "exports no kokkosp_ function"),
        (["--tool", ""], 2, "the name is empty"),
        (["--tool", FULL, "--no-kokkos"], 2, "drop --no-kokkos"),
        (["--mpi-regions"], 2, "add --tool"),
        (["--mpi-regions", "--tool", FULL, "--no-mpi"], 2, "drop --no-mpi"),
    ],
)
def test_a_bad_tool_is_refused_before_the_job_starts(tmp_path, flags, status, message):
    result = lagline("run", *flags, "--", "touch", "started", status=status, cwd=tmp_path)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_a_bad_tool_in_the_environment_is_named_and_the_job_runs(tmp_path):
    variables = {NEW: f"/absent.so;{BRIEF}"}
    result, _ = record(tmp_path / "run", *EVERY_HOOK, env=variables)
    assert "/absent.so: cannot open shared object file" in result.stderr.splitlines()[0]
    assert counts_of("brief", result.stdout)["for axpy"] == 30
    assert "absent.so" in lagline("doctor", env=variables, status=None).stdout


@needs_mpi
@pytest.mark.parametrize("kokkos", ["unused", "before", "after", "never"])
def test_mpi_calls_reach_tools_as_regions(tmp_path, kokkos):
    flags = ["--tool", BRIEF, "--mpi-regions"]
    variables = {"KOKKOS_TOOLS_ARGS": "program deep"}
    result, document = record(
        tmp_path / "run", *mpirun(2), WITH_MPI, kokkos, flags=flags, env=variables
    )
    counts = counts_of("brief", result.stdout)
    assert counts["init versioned"] == counts["finalize called"] == 2
    # Kokkos 4 and 5 read the variable too, and pass it on twice.
    assert counts["argument deep"] in ([2] if kokkos == "unused" else [2, 6])
    for name, count in {"MPI_Send": 20, "MPI_Wait": 20, "MPI_Iprobe": 5000}.items():
        assert counts[f"push {name}"] == 2 * count
        assert calls_of(document, 1)[name]["count"] == count
    assert counts["pop called"] == sum(n for what, n in counts.items() if what.startswith("push "))
    assert counts.get("for stencil", 0) == (0 if kokkos == "unused" else 40)


@needs_mpi
def test_mpi_calls_stay_hidden_without_the_option(tmp_path):
    result, _ = record(tmp_path / "run", *mpirun(2), WITH_MPI, "before", flags=["--tool", BRIEF])
    assert counts_of("brief", result.stdout)["push halo"] == 40
    assert "MPI_" not in result.stdout
