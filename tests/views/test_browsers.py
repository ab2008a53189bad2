"""The pages in Chromium and Firefox: their verdicts, and use on a phone or by keyboard."""

import shutil

import pytest
from hangs import aborted, built, place
from kokkos.built import SCENARIOS, needs_kokkos
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.ui import WebDriverWait
from simulator import simulate
from support import ROOT, mpirun, record, report
from views import HOSTILE, browser, record_lammps
from views.page import Page
from views.replay import Replay

SIMULATED = {
    "hang": ["hung-rank=2"],
    "turns": ["pattern=collective", "rotating=0.5"],
    "thousands": ["ranks=4096", "seconds=2", "step=0.1", "hog=2777:0.8:1.8:0.6"],
    "hosts": ["ranks=16", "ranks-per-host=4", "hog=8-11:2:5:0.5"],
    "heavy": ["ranks=14", "pattern=collective", "samples=1", "work=6:0:99:0.5", "hog=1:1:3:0.6"],
}
STORED = {"nccl": "training/runs/heavy-2", "starved": "training/runs/no-workers"}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request):
    started = browser.start() if request.param == "chromium" else browser.start_firefox()
    yield started
    started.quit()


@pytest.fixture(scope="module", name="run_of")
def make_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    def run_of(name):
        run = folder / name
        if run.exists():
            return run
        if name in SIMULATED:
            simulate(run, *SIMULATED[name])
        elif name == "deadlock":
            aborted(run, *mpirun(2), built("stuck"), "recv")
        elif name == "kokkos":
            record(run, SCENARIOS, "memory")
        elif name in STORED:
            shutil.copytree(ROOT / "tests" / STORED[name], run)
        else:
            record_lammps(run, "--label", HOSTILE)
        return run

    return run_of


def assert_fits(page, width):
    """Nothing needs scrolling sideways: not the page, its navigation, a table or the graph."""
    browser.load_in_frame(page.driver, page.file, width)
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter((each) => each.scrollWidth > each.clientWidth + 1)
        .map((each) => each.textContent)"""
    assert page.driver.execute_script(script, "html, nav" + ", .scroll" * (width < 700)) == []


@pytest.mark.parametrize(
    "name, words",
    [
        ("hang", ["rank 2"]),
        ("turns", ["stragglers", "in turn"]),
        ("thousands", ["rank 2777", "wait for a CPU"]),
        ("hosts", ["host", "wait for a CPU"]),
        ("nccl", ["imbalance", "rank 1", "extra_views"]),
        ("starved", ["input"]),
    ],
)
def test_the_verdict_names_the_known_cause_and_fits_a_phone(driver, run_of, name, words):
    page = Page(driver, run_of(name))
    assert all(word.lower() in page.texts(".lead")[0].lower() for word in words)
    if name != "hang":
        first = page.texts("#incidents button[aria-pressed=true] span")
        assert first[0] == "1" and first[1] in page.texts(".lead")[0]
        assert page.texts("#evidence h3")[0].lower() in page.texts(".lead")[0].lower()
    assert_fits(page, 400)


def test_a_real_deadlock_has_its_reason_and_line(driver, run_of):
    page = Page(driver, run_of("deadlock"))
    assert (
        "standstill" in page.texts("h1")[0] and "Ranks 0-1 wait for each" in page.texts(".lead")[0]
    )
    assert place("stuck.c", "recv") in " ".join(page.texts("#verdict td"))
    assert_fits(page, 400)


def test_a_running_job_says_so(driver, tmp_path):
    simulate(tmp_path / "whole", "hog=1:1:3:0.5")
    replay = Replay(tmp_path / "whole", tmp_path / "run")
    replay.grow_to(6)
    page = Page(driver, replay.run)
    assert "rank 1" in page.texts(".lead")[0].lower() and page.texts(".problem")
    assert 5 <= float(page.texts("h1")[0].split()[0]) <= 6
    assert_fits(page, 400)


@needs_kokkos
def test_each_space_of_memory_has_its_curve(driver, run_of):
    page, spaces = Page(driver, run_of("kokkos")), report(run_of("kokkos"))["memory"]
    titles = {title.split(":")[0] for title in page.texts("#memory figure h3")}
    assert titles == {space["space"] for space in spaces if space["bytes"]} != set()
    assert_fits(page, 400)


def test_a_gpus_idle_time_and_the_steps_are_drawn(driver, run_of):
    page, steps = Page(driver, run_of("starved")), report(run_of("starved"))["steps"]
    page.click("#variance", "GPU idle")
    middle_s = (steps["start_s"] + steps["end_s"]) / 2
    page.point_at(middle_s / report(run_of("starved"))["wall_s"], 0.5).perform()
    (idle,) = [line for line in page.texts("#tip div") if "idle GPU" in line]
    assert int(idle.split("%")[0]) > 50
    assert "Step times" in page.texts("#time figure h3")


def test_a_chosen_loss_is_marked_and_narrows_the_flame_graph(driver, run_of):
    page, document = Page(driver, run_of("heavy")), report(run_of("heavy"))
    assert page.texts("#incidents span:nth-child(3)")[:2] == ["imbalance", "preempted"]
    finding_marked = page.pixels()
    page.one("#incidents button:nth-child(2)").click()
    assert page.pixels() != finding_marked
    incident = document["incidents"][0]
    assert page.texts("#scope") == ["Rank 1, {start_s:.1f} to {end_s:.1f} s.".format(**incident)]
    page.one(".flame button").send_keys("")
    assert 0.5 < float(page.texts("#tip div")[1].split()[0]) <= 2.2

    page.click("#evidence", "Zoom to it")
    zoomed = page.texts("#view")
    page.one("#incidents button").click()
    assert page.texts("#view") != zoomed and page.texts("#scope")[0].startswith("Rank 6, 0.0 to")
    page.click("#flame", "Whole run")
    assert page.texts("#scope") == [""]
    page.point_at(0.2, 0.5).click_and_hold().move_by_offset(200, 0).release().perform()
    assert page.texts("#view")[0].split(",")[0] in page.texts("#scope")[0]


def test_a_search_finds_whole_numbers_and_the_focus_follows_more_rows(driver, run_of):
    page, calls = Page(driver, run_of("heavy")), report(run_of("heavy"))["calls"]
    page.unfold("calls")
    page.click("#calls details[open]", "Show more")
    assert driver.switch_to.active_element.get_property("sectionRowIndex") == 12
    search = page.one("#calls details[open] input")
    search.send_keys("rank 6")
    assert page.column("calls", "rank") == ["6"] * sum(row["rank"] == 6 for row in calls)
    search.clear()
    search.send_keys("1 allreduce")
    assert page.column("calls", "rank") == ["1"]


def test_all_can_be_read_without_a_mouse(driver, run_of):
    page, document = Page(driver, run_of("lammps")), report(run_of("lammps"))
    assert page.texts("img") == [] and "<img src=x" in page.texts("#verdict .hint")[0]
    assert len(page.texts("#graph [tabindex='0']")) == len(page.texts(".flame [tabindex='0']")) == 1
    assert not page.texts(".graph g")[0].startswith("MPI_Finalize")
    page.one("#graph [tabindex='0']").send_keys(Keys.DOWN)
    assert "".join(page.texts("#tip div")).endswith(page.texts(".graph g .minor")[1])

    page.click("#messages .table", "In full")
    most = max(row["bytes"] for row in document["messages"])
    assert page.column("Messages", "bytes")[0] == f"{most:,} B"
    page.one("#matrix").send_keys(Keys.RIGHT)
    assert page.one("#messages .box").is_displayed()

    tip = driver.find_element("id", "tip")
    page.one(".flame button").send_keys(Keys.DOWN)
    assert tip.is_displayed()
    ActionChains(driver).send_keys(Keys.ESCAPE).perform()
    assert not tip.is_displayed()
    ActionChains(driver).send_keys(Keys.DOWN).perform()
    assert tip.is_displayed()
    driver.execute_script("scrollBy(0, 200)")
    WebDriverWait(driver, 30).until_not(lambda _: tip.is_displayed())

    finger = ActionBuilder(driver, mouse=PointerInput("touch", "finger"))
    finger.pointer_action.move_to(page.one("#verdict .bar i")).pointer_down().pointer_up()
    finger.perform()
    assert tip.is_displayed() and tip.text == page.texts("#verdict .names span")[0]
    assert_fits(page, 1366)
    assert_fits(page, 400)


def test_the_theme_is_remembered(driver, run_of):
    page = Page(driver, run_of("hang"))
    for _ in range(2):
        chosen = page.texts("#theme")[0].lower()
        page.one("#theme").click()
        browser.load(driver, page.file)
        assert page.one("html").get_attribute("data-theme") == chosen


def test_a_diff_and_a_study_have_pages(driver, tmp_path):
    runs = [tmp_path / name for name in ["before", "after", "larger"]]
    for run, change in zip(runs, ["seed=2", "work=0-3:0:99:0.6", "ranks=8"]):
        simulate(run, "samples=1", "seconds=3", f"label={HOSTILE}", change)
    page = Page(driver, tmp_path / "diff", ["diff", *runs[:2]])
    assert page.texts("h1")[0].endswith("the program did it") and page.texts("img") == []
    assert page.column("Who did it", "share of")[0] == "program"
    assert_fits(page, 400)

    page = Page(driver, tmp_path / "study", ["report", runs[0], runs[2], "--weak"])
    assert "2.0 times as fast on 8 cores as on 4" in page.texts("h1")[0]
    assert len(page.texts("#plots figure circle")) == 4
    assert page.column("Weak scaling", "ranks") == ["4", "8"]
    assert_fits(page, 400)
