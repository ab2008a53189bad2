"""Intel MPI with its own benchmarks, on two hosts. LAGLINE_INTEL_MPI names its prefix."""

import os
from pathlib import Path

import pytest
from cluster.staging import on_hosts, placement, summaries
from support import calls_of, report

PREFIX = Path(os.environ.get("LAGLINE_INTEL_MPI", "/nonexistent"))
pytestmark = pytest.mark.skipif(not (PREFIX / "bin/IMB-MPI1").exists(), reason="needs Intel MPI")

SETTINGS = {
    "I_MPI_ROOT": PREFIX,
    "I_MPI_FABRICS": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_PROVIDER_PATH": PREFIX / "lib",
    "FI_TCP_IFACE": "eth0",
}
OPTIONS = " ".join(f"-genv {name} {value}" for name, value in SETTINGS.items())
LAUNCH = f"{PREFIX}/bin/mpiexec -bootstrap ssh -iface eth0 -hosts node1,node2 -ppn 1 -n 2 {OPTIONS}"
PASSES, BYTES = 300, 1024
PING_PONG = (
    f"{PREFIX}/bin/IMB-MPI1 PingPong -msglen lengths -iter {PASSES} -iter_policy off -warm_up off"
)


@pytest.mark.parametrize(
    "launch",
    [
        f"$LAGLINE run -o run -- {LAUNCH}",
        f"$LAGLINE run -o run -- {LAUNCH} -genvnone",
        f"{LAUNCH} $LAGLINE run -o run --",
    ],
    ids=["before", "before-with-no-environment", "after"],
)
def test_one_run_with_the_benchmarks_counts(tmp_path, launch):
    (tmp_path / "lengths").write_text(f"{BYTES}\n")
    result = on_hosts(tmp_path, f"{launch} {PING_PONG}")
    assert [str(BYTES), str(PASSES)] in [line.split()[:2] for line in result.stdout.splitlines()]
    document = report(tmp_path / "run")
    assert (placement(document), document["complete"]) == ([(0, "node1"), (1, "node2")], True)
    assert summaries(result.stderr) == 1
    assert [path.name for path in tmp_path.glob("run*")] == ["run"]
    # It also makes a trial pass, of a length that it does not tell.
    timed = [
        (site["name"], site["count"], site["bytes"])
        for site in document["sites"]
        if site["name"] in ("MPI_Send", "MPI_Recv")
        and "IMB_init_buffers_iter" not in site["path"][1]["function"]
    ]
    assert sorted(timed) == [
        (name, PASSES, PASSES * BYTES) for name in ("MPI_Recv", "MPI_Recv", "MPI_Send", "MPI_Send")
    ]
    sent = {(row["from"], row["to"]): row["count"] for row in document["messages"]}
    assert sent == {
        (1 - rank, rank): calls_of(document, rank)["MPI_Recv"]["count"] for rank in (0, 1)
    }
