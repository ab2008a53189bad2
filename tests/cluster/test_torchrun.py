"""PyTorch's own launcher, where it is installed."""

import shutil

import pytest
from cluster.staging import on_hosts, placement, summaries
from support import ROOT, report

pytestmark = pytest.mark.skipif(not shutil.which("torchrun"), reason="torchrun is not installed")

# A rank has a helper, and fails on the first attempt if it is given a file to note that in.
WORKER = """
import os, sys, time
def work(seconds):
    while time.process_time() < seconds:
        pass
if os.fork() == 0:
    work(0.8)
    os._exit(0)
work(0.6)
os.wait()
mark = f"{sys.argv[1]}-{os.environ['RANK']}"
if sys.argv[1] != "once" and not os.path.exists(mark):
    open(mark, "w").close()
    while not all(os.path.exists(f"{sys.argv[1]}-{rank}") for rank in (0, 1)):
        time.sleep(0.01)
    sys.exit(1)
"""
RECORDED = "--no_python $LAGLINE run -o run -- /usr/bin/python3"


@pytest.fixture(autouse=True)
def worker(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)


def on_both_hosts(words):
    """Each host's torchrun is started by itself, with its number for NUMBER."""
    second = words.replace("NUMBER", "1")
    return f'ssh node2 "cd $PWD; {second}" & {words.replace("NUMBER", "0")}; wait $!'


def torchrun(hosts):
    meeting = (
        "--nnodes 2 --node_rank NUMBER --master_addr node1" if hosts == 2 else "--nproc_per_node 2"
    )
    # Under Python 3.11, PyTorch 1.13 fails on the defaults of the last two options.
    return f"torchrun {meeting} --max_restarts 1 --monitor_interval 1 --redirects 1 --tee 1"


@pytest.mark.parametrize("hosts", [1, 2])
def test_before_torchrun_a_restart_is_a_step(tmp_path, hosts):
    words = f"$LAGLINE run -o run -- {torchrun(hosts)} worker.py failed"
    result = on_hosts(tmp_path, words if hosts == 1 else on_both_hosts(words))
    document = report(tmp_path / "run")
    assert placement(document) == 2 * [(0, "node1"), (1, f"node{hosts}")]
    assert [rank["step"] for rank in document["ranks"]] == [0, 0, 1, 1]
    assert summaries(result.stderr) == 1


@pytest.mark.parametrize("hosts", [1, 2])
def test_after_torchrun_a_restart_gets_a_folder(tmp_path, hosts):
    words = f"{torchrun(hosts)} {RECORDED} worker.py failed"
    on_hosts(tmp_path, words if hosts == 1 else on_both_hosts(words))
    for run in ["run.old-1", "run"]:
        document = report(tmp_path / run)
        assert placement(document) == [(0, "node1"), (1, f"node{hosts}")]
    assert [rank["ended"] for rank in document["ranks"]] == 2 * ["exit 0"]
    others = [clock for clock in document["clocks"] if not clock["reference"]]
    assert ["no sampled message" in clock["reason"] for clock in others] == (hosts - 1) * [True]


def test_its_options_may_come_from_the_environment(tmp_path):
    """As in a Kubernetes pod, where RANK counts the hosts."""
    pod = "PET_NNODES=2 PET_NODE_RANK=NUMBER PET_MASTER_ADDR=node1 RANK=NUMBER WORLD_SIZE=2"
    launch = "torchrun --nproc_per_node 2 --monitor_interval 1 --redirects 1 --tee 1"
    words = f"{pod} MASTER_ADDR=node1 $LAGLINE run -o run -- {launch} worker.py once"
    result = on_hosts(tmp_path, on_both_hosts(words))
    document = report(tmp_path / "run")
    assert placement(document) == [(0, "node1"), (1, "node1"), (2, "node2"), (3, "node2")]
    assert document["complete"] and summaries(result.stderr) == 1


@pytest.mark.parametrize("first", [0, 1])
def test_gloo_aligns_the_clocks_and_shows_a_slow_link(tmp_path, first):
    """The host that begins the run is the reference, so the other one waits for that."""
    program = ROOT / "tests" / "training" / "programs" / "linked.py"
    variables = (
        "GLOO_SOCKET_IFNAME=eth0 MASTER_ADDR=node1 MASTER_PORT=2950 WORLD_SIZE=2 RANK=NUMBER"
    )
    turn = f"until [ NUMBER = {first} -o -e run/lagline-run.txt ]; do sleep 0.05; done"
    recorded = f"$LAGLINE run -o run -- /usr/bin/python3 {program}"
    ranks = on_both_hosts(f"{turn}; {variables} {recorded}")
    script = f"""({ranks}) | while read -r line; do (
        ssh node2 tc qdisc add dev eth0 root tbf rate 700kbit burst 4k latency 2s
        sleep 3
        ssh node2 tc qdisc change dev eth0 root tbf rate 10gbit burst 1m latency 2s) </dev/null
    done"""
    on_hosts(tmp_path, script, ("true", "+2.5"))
    document = report(tmp_path / "run")
    assert placement(document) == [(0, "node1"), (1, "node2")]
    clocks = {clock["host"]: clock for clock in document["clocks"]}
    assert clocks[f"node{first + 1}"]["reference"]
    clock = clocks[f"node{2 - first}"]
    assert abs(clock["offset_s"] - [2.5, -2.5][first]) < clock["error_s"] + 0.01 < 0.5
    slow = [each for each in document["incidents"] if each["cause"] == "network"]
    assert sum(each["lost_s"] for each in slow) == pytest.approx(3, abs=1)
