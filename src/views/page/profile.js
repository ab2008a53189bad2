// The sections that are mostly tables.

/** The report's arrays that have a place of their own. Any other becomes a plain table. */
const PLACED = new Set(
  `incidents findings ranks calls messages sites edges threads counters sources wait_states
   wait_chains devices kernels nccl regions memory deep_copies functions files
   parallel_regions class_counters hosts`.split(/\s+/),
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
    const { share, left_out } = overhead;
    const figure = `${left_out.length > 0 ? ">" : ""}${percentText(share, share < 0.001 ? 2 : 1)}`;
    known.push(html("div", {}, "Overhead", html("b", {}, figure), hint("Lagline's, estimated")));
  }
  return html("div", { class: "tiles" }, ...known);
}

/** @param {PageData} data */
function addTimeSplit({ report }) {
  const names = {
    compute: "compute",
    communication: "communication",
    gpu_calls: "GPU calls",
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
  // The rows are sums over all threads, so the whole is too.
  const total_s = [...report.sites, ...report.edges].reduce((sum, row) => sum + row.time_s, 0);
  /** @type {(row: Row) => Row} */
  const withShare = (row) => ({ ...row, share: row.time_s && row.time_s / total_s });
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
    table("Calls, regions and kernels, summed over ranks", call_totals.map(withShare), [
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

/** @param {PageData} data */
function addFunctions({ report }) {
  /** @type {Row[]} */
  const functions = report.functions ?? [];
  const rows = functions.map((row) => ({
    ...row,
    hottest_line: sourceText({ function: null, file: row.file, line: row.line }).replace(
      /.*\//,
      "",
    ),
  }));
  addTables("functions", "Functions", [
    table("Sampled between calls, without their callees; the share is of that time", rows, [
      ...["function", "time_s", "share", "samples", "hottest_line", "module", "max_s", "max_rank"],
    ]),
  ]);
}

/** @param {PageData} data */
function addFiles({ report }) {
  addTables("files", "Files", [
    table("Summed over ranks", report.files, [
      ...["path", "time_s", "calls", "read_bytes", "write_bytes", "bytes_per_s", "sync_s"],
      ...["open_s", "metadata_s", "rank_count", "slowest_rank", "slowest_s"],
    ]),
  ]);
}

/**
 * The rows of a list in each row, each with some of that row's fields.
 * @param {Row[] | undefined} rows @param {string} key @param {string[]} kept
 * @returns {Row[]}
 */
function lifted(rows, key, kept) {
  return (rows ?? []).flatMap((row) => {
    const outer = Object.fromEntries(kept.map((name) => [name, row[name]]));
    return row[key].map((/** @type {Row} */ inner) => ({ ...outer, ...inner }));
  });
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
  const hosts = lifted(report.devices, "host_while_starved", ["rank", "device"])
    .filter((row) => row.time_s !== null)
    .map(({ rank, device, time_s, samples, ...where }) => ({
      rank,
      device,
      time_s,
      samples,
      where,
    }));
  addTables("gpu", "GPU", [
    table("Kernels", report.kernels, [
      ...["name", "count", "time_s", "grid", "block", "registers", "occupancy"],
      ...["occupancy_limit", "library", "arch", "launched_at"],
    ]),
    table("Devices", report.devices, [
      ...["rank", "device", "name", "busy_s", "queued_s", "starved_s", "unseen_s"],
      ...["kernels.count", "copies.time_s", "copies.bytes", "peak_memory_bytes"],
    ]),
    table("Streams", lifted(report.devices, "streams", ["rank", "device"])),
    table("What the host did while a GPU waited for it (sampled)", hosts),
    table("NCCL", report.nccl),
  ]);
}

const TIME_KEYS = ["compute_s", "communication_s", "gpu_calls_s", "sync_s", "io_s", "preempted_s"];

/** @param {PageData} data */
function addRanks({ report }) {
  addTables("ranks", "Ranks", [
    table("Main threads", report.ranks, ["rank", "host", ...TIME_KEYS, "speed_probe_ns", "ended"]),
    report.hosts.length > 1 && table("Hosts", report.hosts),
  ]);
}

/** @param {PageData} data */
function addThreads({ report }) {
  /** @type {Row[]} */
  const regions = report.parallel_regions ?? [];
  const sized = regions.map((row) => ({ ...row, threads: row.threads.length }));
  const threads = ["rank", "thread", "tid", "name", "affinity", "calls", ...TIME_KEYS, "blocked_s"];
  addTables("threads", "Threads", [
    table("Parallel regions", sized, ["name", "rank", "count", "time_s", "threads", "balance"]),
    folded(table("Each thread's part in them", lifted(regions, "threads", ["name", "rank"]))),
    report.threads.length > report.ranks.length && table("All threads", report.threads, threads),
  ]);
}

/** @param {PageData} data */
function addOtherTables({ report }) {
  const chains = ["rank", "direct_s", "indirect_s", "length", "victims", "where"];
  addTables("waits", "Waits", [
    table("Where the waiting began", report.wait_chains, chains),
    table("Wait states", report.wait_states),
  ]);
  addTables("counters", "Counters", [
    table("By rank", report.counters),
    table("By place", report.class_counters, ["where", "rank", "name", "value", "count", "time_s"]),
  ]);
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
    ...left_out.map((what) => `This page leaves out ${what}; --json has all.`),
  ];
  const items = lines.slice(0, 200).map((line) => html("li", {}, line));
  if (items.length > 0) addSection("caveats", "Not measured", html("ul", {}, ...items));
}
