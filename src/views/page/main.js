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

/**
 * Each section's id and title, and for some what draws it. Others are their tables.
 * @type {[string, string, Section?][]}
 */
const SECTIONS = [
  ["variance", "Who and when", lossSection],
  ["time", "Time", timeSection],
  ["functions", "Functions"],
  ["calls", "Calls"],
  ["kokkos", "Kokkos"],
  ["gpu", "GPU"],
  ["threads", "Threads"],
  ["files", "Files"],
  ["flame", "Flame graph", flameSection],
  ["messages", "Messages", messageSection],
  ["graph", "Graph", graphSection],
  ["ranks", "Ranks"],
  ["memory", "Memory", memorySection],
];

/** @param {PageData} data */
function addSections(data) {
  /** @param {string} title @param {boolean} whole */
  const tablesOf = (title, whole = false) =>
    data.tables.filter((each) => each.section === title && each.is_whole === whole).map(tableElement);
  part("main").append(html("section", { id: "verdict" }, ...verdictSection(data, tablesOf("Verdict"))));
  // Any other section that a table names comes last.
  const others = new Set(data.tables.map(({ section }) => section));
  for (const title of ["Verdict", ...SECTIONS.map((section) => section[1])]) others.delete(title);
  /** @type {typeof SECTIONS} */
  const rest = [...others].map((title) => [title.toLowerCase().replaceAll(" ", "-"), title]);
  for (const [id, title, draw] of [...SECTIONS, ...rest]) {
    const children = draw ? draw(data, tablesOf(title)) : tablesOf(title);
    children.push(...tablesOf(title, true));
    if (!children.some(Boolean)) continue;
    part("nav").append(html("a", { href: `#${id}` }, title));
    part("main").append(html("section", { id }, html("h2", {}, title), ...children));
  }
}

async function start() {
  startTheme();
  const data = await readData();
  const { incidents, findings } = data.report;
  for (const loss of data.losses) Object.assign(loss, incidents[loss.incident] ?? findings[loss.finding]);
  addSections(data);
  // By the second frame the canvases have been painted.
  requestAnimationFrame(() =>
    requestAnimationFrame(() => (document.body.dataset.readyMs = performance.now().toFixed(0))),
  );
}

start().catch((error) => {
  part("main").prepend(html("p", { class: "problem" }, `This page cannot be shown: ${error}`));
  throw error;
});
