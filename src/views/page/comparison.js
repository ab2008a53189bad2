// The pages that compare runs: a diff, and studies of scaling.

/** @param {Row} study */
function scalingPlots({ program, points }) {
  /** @type {Row[]} */
  const sizes = points;
  /** @param {string} name @param {(point: Row) => number} value @returns {Line} */
  const line = (name, value) => ({
    name,
    points: sizes.map((point) => [point.cores, value(point)]),
    is_faint: name === "ideal",
  });
  /** @param {number} count */
  const cores = (count) => (Number.isInteger(count) ? `${count}` : "");
  const speeds = [line("measured", (at) => at.speed_up), line("ideal", (at) => at.cores / sizes[0].cores)];
  const shares = [line("measured", (at) => at.efficiency), line("ideal", () => 1)];
  return [
    linePlot(`${program}: speed-up by cores`, speeds, cores, (times) => `${times.toFixed(1)}×`),
    linePlot(`${program}: efficiency by cores`, shares, cores, (share) => percentText(share)),
  ];
}

/** @param {Stack[]} stacks */
function changedFlame(stacks) {
  const flame = html("div", { class: "flame" });
  drawFlame(flame, [flameTree(stacks)]);
  const meaning =
    "Width is a rank's wall time, in both runs together. Orange code grew, and blue code shrank. " +
    "Click a frame to zoom.";
  return [flame, hint(meaning)];
}

/** @param {ComparisonData} data */
function addComparison({ headline, leads, problems, changed_stacks = [], studies = [], tables }) {
  document.title = headline;
  part("main").append(
    html(
      "section",
      { id: "verdict" },
      html("h1", {}, headline),
      ...leads.map((text) => html("p", { class: "lead" }, text)),
      ...problems.map((text) => html("p", { class: "problem" }, capital(text))),
    ),
  );
  if (studies.length > 0) {
    addSection("Plots", [html("div", { class: "beside" }, ...studies.flatMap(scalingPlots))]);
  }
  if (changed_stacks.length > 0) addSection("Flame graph", changedFlame(changed_stacks));
  for (const title of new Set(tables.map(({ section }) => section))) {
    addSection(title, [...tablesIn(tables, title, false), ...tablesIn(tables, title, true)]);
  }
}
