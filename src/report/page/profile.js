// The sections that are mostly tables.

/** The report's arrays that have a place of their own. Any other becomes a plain table. */
const PLACED = new Set(
  `incidents findings ranks calls messages sites edges threads counters sources wait_states
   wait_chains devices kernels nccl regions memory deep_copies`.split(/\s+/),
);
/** The reason of a domain that the program did not use. */
const NO_CALL_SEEN = "no call in this domain was seen";

/**
 * Adds a section unless all its parts are empty.
 * @param {string} id
 * @param {string} title
 * @param {Child[]} parts
 */
function addTables(id, title, parts) {
  if (parts.some(Boolean)) addSection(id, title, ...parts);
}

/** @param {RunReport} report */
function efficiencyTiles({ efficiency, coverage, ranks }) {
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
  return html("div", { class: "tiles" }, ...known);
}

/** @param {PageData} data */
function addTimeSplit({ report }) {
  const names = {
    compute: "compute",
    communication: "communication",
    sync: "waiting for threads or GPU",
    io: "I/O",
    setup: "set-up",
  };
  const total_s = Object.keys(names).reduce((sum, key) => sum + report.time[`${key}_s`], 0);
  if (!(total_s > 0)) return;
  /** @type {[string, number, string][]} */
  const parts = Object.entries(names).map(([key, name]) => {
    const time_s = report.time[`${key}_s`];
    return [`${name} ${percentText(time_s / total_s, 1)}`, time_s, key];
  });
  addSection("time", "Time", splitBar(parts), efficiencyTiles(report));
}

/** @param {PageData} data */
function addCalls({ report, call_totals }) {
  const total_s = Object.values(report.time).reduce((sum, time_s) => sum + time_s, 0);
  /** @type {(row: Row) => Row} */
  const withShare = (row) => ({ ...row, share: row.time_s / total_s });
  /** @type {Row[]} */
  const sites = report.sites.map((/** @type {Row} */ site) => ({
    ...withShare(site),
    called_from: site.path[0] && {
      ...site.path[0],
      function: site.path[0].function ?? site.path[0].module,
    },
  }));
  const figures = ["count", "time_s", "share"];
  const most = ["max_s", "max_rank"];
  const byRank = [...report.calls].sort((a, b) => b.time_s - a.time_s);
  addTables("calls", "Calls", [
    table("Calls, regions and kernels, summed over ranks", call_totals, [
      ...["name", "domain", ...figures, "mean_s", "bytes", ...most],
    ]),
    table("Computation between calls", report.edges.map(withShare), ["where", ...figures, ...most]),
    table("Regions", report.regions, [
      "path",
      "count",
      "time_s",
      "exclusive_s",
      "mpi_s",
      "device_s",
      ...most,
    ]),
    folded(table("Call sites", sites, ["name", "called_from", ...figures, "bytes", ...most])),
    folded(table("Calls by rank", byRank, ["rank", "name", "domain", "count", "time_s", "bytes"])),
  ]);
}

/**
 * Hides a table behind its title.
 * @param {?HTMLElement} element
 */
function folded(element) {
  const title = element?.querySelector("h3")?.textContent;
  return element && html("details", {}, html("summary", {}, title), element);
}

/** @param {PageData} data */
function addGpu({ report }) {
  addTables("gpu", "GPU", [
    table("Kernels", report.kernels, [
      ...["name", "count", "time_s", "grid", "block", "registers", "occupancy"],
      ...["occupancy_limit", "library", "arch", "launched_at"],
    ]),
    table("Devices", report.devices, [
      ...["rank", "device", "name", "busy_s", "queued_s", "starved_s", "unseen_s"],
      ...["kernels.count", "copies.time_s", "copies.bytes", "peak_memory_bytes"],
    ]),
    table("NCCL", report.nccl),
  ]);
}

/** @param {PageData} data */
function addRanks({ report }) {
  const times = ["compute_s", "communication_s", "sync_s", "io_s", "preempted_s"];
  const threads = ["rank", "thread", "name", "affinity", "calls", ...times, "blocked_s"];
  addTables("ranks", "Ranks", [
    table("Main threads", report.ranks, ["rank", "host", ...times, "speed_probe_ns", "ended"]),
    report.threads.length > report.ranks.length &&
      folded(table("All threads", report.threads, threads)),
  ]);
}

/** @param {PageData} data */
function addOtherTables({ report }) {
  const chains = ["rank", "direct_s", "indirect_s", "length", "victims", "where"];
  addTables("waits", "Waits", [
    table("Where the waiting began", report.wait_chains, chains),
    table("Wait states", report.wait_states),
  ]);
  addTables("counters", "Counters", [table("By rank", report.counters)]);
  for (const [key, rows] of Object.entries(report)) {
    if (PLACED.has(key) || !Array.isArray(rows) || typeof rows[0] !== "object") continue;
    addSection(key, capital(columnTitle(key)), table("", rows));
  }
}

/** @param {PageData} data */
function addCaveats({ report, left_out }) {
  const lines = [
    ...report.sources
      .filter(({ reason }) => reason && reason !== NO_CALL_SEEN)
      .map(({ name, active, reason }) => `${name}${active ? "" : " is off"}: ${reason}`),
    ...report.notes,
    ...left_out.map(
      (name) => `The ${name} of each rank are too many for this page; --json has them.`,
    ),
  ];
  const items = lines.slice(0, 200).map((line) => html("li", {}, line));
  if (items.length > 0) addSection("caveats", "Not measured", html("ul", {}, ...items));
}
