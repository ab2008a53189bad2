// How the time was split, and how well the ranks used it.

/** @param {RunReport} report */
function efficiencyTiles({ efficiency, coverage, overhead, ranks }) {
  /** @type {[string, ?number, string][]} */
  const pop = [
    ["Parallel efficiency", efficiency.parallel, "load balance × communication"],
    ["Load balance", efficiency.load_balance, "mean over largest useful time"],
    ["Communication", efficiency.communication, "largest useful time over run time"],
  ];
  const tiles = ranks.length > 1 ? pop : [];
  tiles.push(["Coverage", coverage, "of the time has a baseline to compare with"]);
  const known = tiles.flatMap(([name, value, meaning]) =>
    value === null ? [] : html("div", {}, name, html("b", {}, percentText(value)), hint(meaning)),
  );
  if (overhead.share !== null) {
    const figure = percentText(overhead.share, overhead.share < 0.001 ? 2 : 1);
    known.push(html("div", {}, "Overhead", html("b", {}, figure), hint("Lagline's, estimated")));
  }
  return html("div", { class: "tiles" }, ...known);
}

/** @param {PageData["steps"]} steps */
function stepPlot(steps) {
  /** @type {Line[]} */
  const lines = [{ name: "the usual step", points: steps.map((at) => [at.end_s, at.median_s]) }];
  if (steps.some((at) => at.longest_s > at.median_s)) {
    lines.push({ name: "the longest", points: steps.map((at) => [at.end_s, at.longest_s]), is_faint: true });
  }
  return linePlot("Step times", lines, (seconds) => `${seconds} s`, secondsText);
}

/** @type {Section} */
function timeSection({ report, steps }, tables) {
  const names = {
    compute: "compute",
    asleep: "asleep",
    communication: "communication",
    gpu_calls: "GPU calls",
    sync: "waiting for threads or GPU",
    io: "I/O",
    setup: "set-up",
  };
  const total_s = Object.keys(names).reduce((sum, key) => sum + report.time[`${key}_s`], 0);
  if (!(total_s > 0)) return [];
  /** @type {[string, number, string][]} */
  const parts = Object.entries(names).map(([key, name]) => {
    const time_s = report.time[`${key}_s`];
    return [`${name} ${percentText(time_s / total_s, 1)}`, time_s, key];
  });
  return [splitBar(parts), efficiencyTiles(report), steps.length > 1 && stepPlot(steps), ...tables];
}
