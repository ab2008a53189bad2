// The top of the page: how long the run took, and the one thing that mattered most.

/**
 * What befell the culprits.
 * @type {Record<string, string | undefined>}
 */
const CAUSE_WORDS = {
  preempted: "had to wait for a CPU",
  blocked: "slept when there was work to do",
  "page-faults": "stalled on page faults",
  "slow-core": "ran on a slowed core",
  memory: "stalled on memory",
  io: "waited for slow I/O",
  network: "had slow transfers",
  "gpu-shared": "shared a GPU with another process",
  "gpu-throttled": "ran on a throttled GPU",
  "more-work": "had more work to do",
  unexplained: "slowed for no cause that was witnessed",
};

/** @param {Incident} incident */
function whoText(incident) {
  const lane = incident.lanes.length === 1 ? ` ${incident.lanes[0]}` : "";
  const ranks = ranksText(incident.ranks) + lane;
  if (incident.hosts.length !== 1) return `${ranks} (${incident.hosts.length} hosts)`;
  const host = incident.hosts[0].split(".")[0];
  return incident.whole_hosts ? `host ${host} (${ranks})` : `${ranks} (${host})`;
}

/** @param {{start_s: number, end_s: number}} span */
function whenText(span) {
  const digits = span.end_s - span.start_s < 0.1 ? 2 : 1;
  return `${span.start_s.toFixed(digits)} to ${span.end_s.toFixed(digits)} s`;
}

/** @param {RunReport} report @param {string} judgement */
function headline(report, judgement) {
  const wall = secondsText(report.wall_s);
  if (report.ranks.length === 0) return `Nothing was recorded in ${wall}`;
  return report.running ? `${wall} so far${judgement}` : wall + (judgement || ", incomplete");
}

/** @param {RunReport} report @returns {Child[]} */
function leadSentence(report) {
  if (report.ranks.length === 0) {
    return ["No process made a call that Lagline intercepts. `lagline report` says what to try."];
  }
  if (report.deadlocked_ranks.length > 0) {
    return [`${capital(ranksText(report.deadlocked_ranks))} wait for each other: a deadlock.`];
  }
  if (report.awaited_ranks.length > 0) {
    return ["The waiting leads back to ", html("b", {}, ranksText(report.awaited_ranks)), "."];
  }
  const [incident] = report.incidents;
  const [finding] = report.findings;
  if (finding && (!incident || finding.lost_s > incident.lost_s)) {
    const cost = finding.lost_s > 0 ? `, costing ${secondsText(finding.lost_s)}` : "";
    return ["All along: ", html("b", {}, finding.kind + cost), `. ${capital(finding.evidence)}.`];
  }
  if (!incident) return [];
  const place = shorten(incident.brief_place, 60);
  return [
    report.incidents.length > 1 && "The largest loss: ",
    html("b", {}, report.incidents.length > 1 ? whoText(incident) : capital(whoText(incident))),
    ` ${CAUSE_WORDS[incident.cause] ?? incident.cause} from ${whenText(incident)}`,
    place && ", in ",
    place && html("code", {}, place),
    ". That cost ",
    html("b", {}, secondsText(incident.lost_s)),
    ".",
  ];
}

/**
 * The wall time, split into the undisturbed part and the loss to each cause.
 * @param {RunReport} report
 */
function lossBar(report) {
  /** @type {Map<string, number>} */
  const losses = new Map();
  for (const { cause, lost_s } of report.incidents) {
    if (cause !== "more-work") losses.set(cause, (losses.get(cause) ?? 0) + lost_s);
  }
  if (losses.size === 0) return null;
  /** @type {[string, number, string][]} */
  const parts = [...losses]
    .sort((a, b) => b[1] - a[1])
    .map(([cause, lost], i) => [`${cause} ${secondsText(lost)}`, lost, `loss${Math.min(i, 2)}`]);
  const quiet = report.undisturbed_s;
  return splitBar([[`undisturbed ${secondsText(quiet)}`, quiet, "quiet"], ...parts]);
}

/** @type {Section} */
function verdictSection({ report, folder, judgement }, tables) {
  const hosts = new Set(report.ranks.map((rank) => rank.host)).size;
  const ranks = report.ranks.length;
  const facts = [
    report.program,
    `${countText(ranks)} ${ranks === 1 ? "rank" : "ranks"}`,
    `${countText(hosts)} ${hosts === 1 ? "host" : "hosts"}`,
    new Date(1000 * report.start_unix_s).toLocaleString("sv").slice(0, 16),
    folder.replace(/\/+$/, "").replace(/.*\//, ""),
  ];
  const lead = leadSentence(report);
  document.title = `${report.program}: ${headline(report, judgement)}`;
  return [
    hint(facts.filter(Boolean).join("  ·  ")),
    html("h1", {}, headline(report, judgement)),
    lead.length > 0 && html("p", { class: "lead" }, ...lead),
    ...report.problems.slice(0, 8).map((text) => html("p", { class: "problem" }, capital(text))),
    ...tables,
    lossBar(report),
  ];
}
