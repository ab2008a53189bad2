"""`report --html`, in a real browser."""

import re
import shutil

import pytest
from selenium.webdriver import Keys
from simulator import simulate
from support import BUILD, ROOT, lagline, record, report
from views import HOSTILE, browser, record_lammps, record_mixed
from views.page import Page


@pytest.fixture(scope="module", name="chromium")
def start_chromium():
    driver = browser.start()
    yield driver
    driver.quit()


@pytest.fixture(name="show")
def show_pages(chromium):
    yield lambda run: Page(chromium, run)
    assert chromium.get_log("browser") == []
    assert [url for url in browser.requests(chromium) if not url.endswith(".html")] == []


def test_the_overhead_of_a_lone_thread_has_a_tile(show, tmp_path):
    _, document = record(tmp_path / "run", BUILD / "tests" / "samples" / "sampled", "split")
    tiles = show(tmp_path / "run").texts(".tiles div")
    (overhead,) = percents(tile for tile in tiles if "Overhead" in tile)
    assert overhead == pytest.approx(100 * document["overhead"]["share"], abs=0.051)


def test_a_lammps_report_can_be_clicked_through(show, tmp_path):
    document = record_lammps(tmp_path / "run")
    page = show(tmp_path / "run")
    assert "2 ranks" in page.texts("#verdict")[0]
    sections = page.texts("nav a")
    assert {"Time", "Calls", "Flame graph", "Messages", "Graph", "Ranks"} <= set(sections)
    assert "GPU" not in sections and "Waits" not in sections
    assert not any("Overhead" in tile for tile in page.texts(".tiles div"))

    page.click("#calls .table", "count")
    counts = page.texts("#calls > .table:nth-of-type(1) td:nth-child(3)")
    counts = [int(text.replace(",", "")) for text in counts]
    assert counts == sorted(counts, reverse=True) and len(counts) > 5
    page.one("#calls input").send_keys("mpi_irecv")
    receives = sum(row["count"] for row in document["calls"] if row["name"] == "MPI_Irecv")
    cells = page.texts("#calls > .table:nth-of-type(1) td")
    assert cells[:3] == ["MPI_Irecv", "mpi", f"{receives:,}"]

    frames = len(page.texts(".flame button"))
    page.click(".flame", "LAMMPS_NS::Verlet::run")
    assert page.driver.switch_to.active_element.text == "LAMMPS_NS::Verlet::run"
    assert len(page.texts(".flame button")) != frames

    page.one("#matrix").send_keys(Keys.RIGHT)
    sent = next(row for row in document["messages"] if (row["from"], row["to"]) == (0, 1))
    assert page.texts("#tip")[0].startswith(f"Rank 0 to rank 1{sent['count']:,} messages")
    assert any("MPI_Wtime" in text for text in page.texts(".graph text"))

    for layer in page.texts("#variance .choice button"):
        page.click("#variance", layer)
    before = page.pixels()
    page.one("#theme").click()
    assert page.pixels() != before


def test_an_incident_shows_its_evidence_by_mouse_and_keyboard(show, tmp_path):
    run = tmp_path / "run"
    simulate(run, "ranks=4", "hog=1:2:4:0.5", "slow-core=3:7:9:0.3")
    wall_s = report(run)["wall_s"]
    page = show(run)
    assert "rank 1" in page.texts(".lead")[0] and "wait for a CPU" in page.texts(".lead")[0]
    assert "/src/solver.c" in page.texts("#evidence")[0]

    page.point_at(8 / wall_s, 3.5 / 4).click().perform()
    assert "speed probe" in page.texts("#evidence")[0]
    assert page.texts("#tip div")[0].startswith("Rank 3")

    page.point_at(3 / wall_s, 0.1).perform()
    page.one("#heat").send_keys(Keys.DOWN, Keys.ENTER)
    assert "off its core" in page.texts("#evidence")[0]
    assert 45 <= int(page.texts("#tip div")[1].split("%")[0]) <= 55

    whole, speed = page.texts("#view"), page.pixels()
    page.click("#variance", "MPI wait")
    assert page.pixels() != speed
    page.point_at(0.2, 0.5).click_and_hold().move_by_offset(200, 0).release().perform()
    assert page.texts("#view") != whole and "4 of 4 ranks" in page.texts("#view")[0]
    page.one("#heat").send_keys(Keys.ESCAPE)
    assert page.texts("#view") == whole


def test_findings_and_incidents_are_ranked_as_one_and_the_account_adds_up(show, tmp_path):
    run = tmp_path / "run"
    simulate(run, "ranks=4", "pattern=collective", "work=2:5:99:0.5", "hog=1:1:2.5:0.5")
    page, document = show(run), report(run)
    (finding,), (incident,) = document["findings"], document["incidents"]
    assert finding["lost_s"] > incident["lost_s"]
    assert page.texts("#incidents span:nth-child(3)") == [finding["kind"], "preempted"]
    assert finding["kind"] in page.texts(".lead")[0] and "rank 2" in page.texts(".lead")[0]

    page.point_at(1.7 / document["wall_s"], 1.5 / 4).click().perform()
    assert "off its core" in page.texts("#evidence")[0]
    page.point_at(0.8, 2.5 / 4).click().perform()
    assert finding["advice"] in page.texts("#evidence")[0]

    parts = page.texts("#verdict .names span")
    account = {name: time_s for name, time_s in document["account"].items() if time_s > 0}
    assert [re.sub(r" [\d.]+ .*", "", part).replace(" ", "-") for part in parts] == list(account)
    shares = [100 * time_s / document["wall_s"] for time_s in account.values()]
    assert percents(parts) == pytest.approx(shares, abs=0.51) and sum(shares) == pytest.approx(100)


def test_one_slow_rank_shows_among_thousands(show, tmp_path):
    run = tmp_path / "run"
    simulate(run, "ranks=4096", "seconds=4", "step=0.05", "hog=2777:2:3.5:0.6")
    page = show(run)
    assert page.file.stat().st_size < 10e6
    page.point_at(2.8 / report(run)["wall_s"], 2777 / 4096).perform()
    lines = []
    for key in [Keys.UP] * 2 + [Keys.DOWN] * 4:
        page.one("#heat").send_keys(key)
        lines.append(page.texts("#tip div")[:2])
    assert {title.split()[1] for title, speed in lines if int(speed.split("%")[0]) < 70} == {"2777"}
    page.click("#evidence", "Zoom to it")
    assert "17 of 4,096 ranks" in page.texts("#view")[0]


def percents(texts):
    return [float(re.search(r"([\d.]+)%", text)[1]) for text in texts]


def test_percentages_agree_between_tables_and_with_the_text(show, tmp_path):
    simulate(tmp_path / "run", "write-every=2", "heavy-every=10", "heavy-rank=1", "phases=2")
    page, text = show(tmp_path / "run"), lagline("report", tmp_path / "run", "--all").stdout

    def in_text(title):
        table = text.split(f"\n{title}")[1].split("\n\n")[0]
        return percents(line for line in table.splitlines() if "%" in line)

    titles = ["Calls", "Call sites", "Computation between calls"]
    calls, sites, edges = [percents(page.column(title, "share")) for title in titles]
    assert [calls, [share for share in sites if share > 0], edges] == [
        in_text("Calls and regions"),
        [share for share in in_text("Call sites") if share > 0],
        in_text("Computation between calls"),
    ]
    parts = page.texts("#time .names span")
    split = dict(zip([part.rsplit(" ", 1)[0] for part in parts], percents(parts)))
    assert min(split["compute"], split["communication"]) > 5
    assert sum(split.values()) == pytest.approx(100, abs=0.3)
    assert sum(edges) == pytest.approx(split["compute"], abs=0.4)
    assert sum(calls) == pytest.approx(100 - split["compute"], abs=0.4)
    assert sum(sites) == pytest.approx(sum(calls), abs=0.4)
    summary = percents(re.search(r"(compute \d+%) +(MPI \d+%)", text).groups())
    assert summary == pytest.approx([split["compute"], split["communication"]], abs=0.55)

    page.one(".flame button.call").send_keys("")
    name, figures = page.texts("#tip div")
    assert percents([figures]) == [calls[page.column("Calls", "name").index(name)]]


def test_a_gpu_run_without_mpi_has_its_own_words_and_tables(show, tmp_path):
    run = shutil.copytree(ROOT / "tests/cuda/runs/starved", tmp_path / "run")
    page, (device,) = show(run), report(run)["devices"]
    assert "Waiting" in page.texts("#variance .choice button")
    assert any(part.startswith("GPU calls") for part in page.texts("#time .names span"))
    page.unfold("devices.streams")
    streams = [str(row["stream"]) for row in device["streams"]]
    assert page.column("devices.streams", "stream") == streams
    hosts = device["host_while_starved"]
    assert all((row["time_s"] is None) == (row["samples"] < 5) for row in hosts)
    sure = [row["time_s"] is not None for row in hosts]
    page.unfold("devices.host_while_starved")
    times = page.column("devices.host_while_starved", "time_s")
    assert [time != "" for time in times] == sure[:12] and 0 < sum(sure) < len(hosts)
    assert 0 < len(page.column("What the host did", "doing")) <= sum(sure)


def test_functions_threads_and_files_have_their_tables(show, tmp_path):
    document = record_mixed(tmp_path / "run")
    page = show(tmp_path / "run")
    hottest = document["functions"][0]
    assert page.column("Hot", "function")[0] == "{function}:{line}".format(**hottest)
    assert percents(page.column("Hot", "share"))[0] == round(100 * hottest["share"])
    assert {"pack", "relax"} <= set(page.texts(".flame button"))
    shares = [page.column(title, "share") for title in ["Call sites", "Computation between"]]
    assert sum(percents(sum(shares, []))) == pytest.approx(100, abs=2)
    assert page.column("Parallel regions", "count") == ["100"]
    page.unfold("parallel_regions.threads")
    assert page.column("parallel_regions.threads", "thread") == ["0", "1"]
    assert page.column("Threads", "thread") == ["0", "1"]
    paths, written = [page.column("Files", key) for key in ["file", "written"]]
    assert [size for path, size in zip(paths, written) if path.endswith("/<b>out")] == ["100 kB"]


def test_a_label_stays_text(show, tmp_path):
    simulate(tmp_path / "run", f"label={HOSTILE}", "hog=1:2:4:0.5")
    page = show(tmp_path / "run")
    assert page.texts("img") == []
    assert "<img src=x onerror=alert(1)>" in page.texts("#evidence")[0]


def test_a_hung_job_leads_with_the_rank_to_look_at(show, tmp_path):
    simulate(tmp_path / "run", "hung-rank=2")
    page = show(tmp_path / "run")
    assert page.texts(".lead") == ["The waiting leads back to rank 2."]
    assert "in MPI_Waitall" in page.texts("#verdict td")


def test_the_headline_is_the_texts(show, tmp_path):
    run = shutil.copytree(ROOT / "tests/threads/runs/gcc-omp-static-one-core", tmp_path / "run")
    line = lagline("report", run).stdout.splitlines()[0]
    assert line.endswith("with this put right")
    assert show(run).texts("h1")[0].split("; ")[1] == line.split("; ")[1]


def test_a_run_with_no_calls_says_so(show, tmp_path):
    lagline("run", "-o", tmp_path / "run", "--", "sh", "-c", ":")
    assert show(tmp_path / "run").texts("h1")[0].startswith("Nothing was recorded")


def test_a_page_that_cannot_be_written_is_an_error(tmp_path):
    simulate(tmp_path / "run", "seconds=1")
    result = lagline("report", tmp_path / "run", "--html", tmp_path / "no" / "page", status=1)
    assert "cannot write" in result.stderr
    lagline("report", tmp_path / "run", "--html", tmp_path / "page", "--json", status=2)
