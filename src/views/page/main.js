// Reads the data and builds the page.

/**
 * Large data stands in the page as one compressed string.
 * @returns {Promise<PageData | ComparisonData>}
 */
async function readData() {
  const data = JSON.parse(part("#data").textContent ?? "");
  if (typeof data !== "string") return data;
  const inflater = new /** @type {any} */ (window).DecompressionStream("deflate");
  return new Response(new Blob([bytesOf(data)]).stream().pipeThrough(inflater)).json();
}

/**
 * Some browsers give a file no storage.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/** Follows the system's theme until the button is used, and remembers that choice. */
function startTheme() {
  /** @param {boolean} dark */
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    part("#theme").textContent = dark ? "Light" : "Dark";
    dispatchEvent(new Event("theme"));
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => {
    const chosen = withStorage((storage) => storage.getItem("lagline-theme"));
    apply(chosen ? chosen === "dark" : system.matches);
  };
  system.onchange = follow;
  part("#theme").onclick = () => {
    const dark = document.documentElement.dataset.theme !== "dark";
    withStorage((storage) => storage.setItem("lagline-theme", dark ? "dark" : "light"));
    apply(dark);
  };
  follow();
}

/**
 * Each section's id and title, and for some what draws it. Others are their tables.
 * @type {[string, string, Section?][]}
 */
const SECTIONS = [
  ["variance", "Who and when", lossSection],
  ["flame", "Flame graph", flameSection],
  ["time", "Time", timeSection],
  ["functions", "Functions"],
  ["calls", "Calls"],
  ["kokkos", "Kokkos"],
  ["gpu", "GPU"],
  ["threads", "Threads"],
  ["files", "Files"],
  ["messages", "Messages", messageSection],
  ["graph", "Graph", graphSection],
  ["ranks", "Ranks"],
  ["memory", "Memory", memorySection],
];

/** @param {string} title @param {Child[]} children @param {string} id */
function addSection(title, children, id = title.toLowerCase().replaceAll(" ", "-")) {
  if (!children.some(Boolean)) return;
  part("nav").append(html("a", { href: `#${id}` }, title));
  part("main").append(html("section", { id }, html("h2", {}, title), ...children));
}

/** @param {PageData} data */
function addRun(data) {
  const { incidents, findings } = data.report;
  for (const loss of data.losses) Object.assign(loss, incidents[loss.incident] ?? findings[loss.finding]);
  const verdict = verdictSection(data, tablesIn(data.tables, "Verdict", false));
  part("main").append(html("section", { id: "verdict" }, ...verdict));
  // Any other section that a table names comes last.
  const titles = new Set([...SECTIONS.map((section) => section[1]), ...data.tables.map(({ section }) => section)]);
  titles.delete("Verdict");
  for (const title of titles) {
    const [id, , draw] = SECTIONS.find((section) => section[1] === title) ?? [];
    const tables = tablesIn(data.tables, title, false);
    addSection(title, [...(draw ? draw(data, tables) : tables), ...tablesIn(data.tables, title, true)], id);
  }
}

async function start() {
  startTheme();
  startTips();
  const data = await readData();
  if ("report" in data) addRun(data);
  else addComparison(data);
  // By the second frame the canvases have been painted.
  requestAnimationFrame(() =>
    requestAnimationFrame(() => (document.body.dataset.readyMs = performance.now().toFixed(0))),
  );
}

start().catch((error) => {
  part("main").prepend(html("p", { class: "problem" }, `This page cannot be shown: ${error}`));
  throw error;
});
