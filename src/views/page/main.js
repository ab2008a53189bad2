// Reads the data and builds the page.

/**
 * Large data stands in the page as one compressed string.
 * @returns {Promise<PageData>}
 */
async function readData() {
  const data = JSON.parse(part("#data").textContent ?? "");
  if (typeof data !== "string") return data;
  const inflater = new /** @type {any} */ (window).DecompressionStream("deflate");
  return new Response(new Blob([bytesOf(data)]).stream().pipeThrough(inflater)).json();
}

/** Follows the system's theme until the button is used. */
function startTheme() {
  /** @param {boolean} dark */
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    part("#theme").textContent = dark ? "Light" : "Dark";
    dispatchEvent(new Event("theme"));
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => apply(system.matches);
  part("#theme").onclick = () => apply(document.documentElement.dataset.theme !== "dark");
  apply(system.matches);
}

/** @param {PageData} data */
function addVariance(data) {
  const { report, heat } = data;
  const map = Object.keys(heat.layers).length > 0 && report.wall_s > 0 ? new HeatMap(data) : null;
  const any = report.incidents.length + report.findings.length > 0;
  addTables("variance", "Who and when", [
    map?.element,
    any && new IncidentList(report, map).element,
  ]);
}

async function start() {
  startTheme();
  const data = await readData();
  for (const add of [
    ...[addVerdict, addVariance, addTimeSplit, addFunctions, addCalls, addGpu, addThreads],
    ...[addFiles, addFlameGraph, addMessages, addGraph, addRanks, addMemory, addOtherTables],
    addCaveats,
  ]) {
    add(data);
  }
  // By the second frame the canvases have been painted.
  requestAnimationFrame(() =>
    requestAnimationFrame(() => (document.body.dataset.readyMs = performance.now().toFixed(0))),
  );
}

start().catch((error) => {
  part("main").prepend(html("p", { class: "problem" }, `This page cannot be shown: ${error}`));
  throw error;
});
