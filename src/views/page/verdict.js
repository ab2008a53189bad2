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
  denormals: "computed with denormal numbers",
  gc: "collected garbage",
  compile: "compiled code",
  gil: "waited for Python's interpreter lock",
  lock: "waited for a lock",
  "more-work": "had more work to do",
  unexplained: "slowed for no cause that was witnessed",
};

/**
 * The colour of each part of the account that is no loss with a culprit.
 * @type {Record<string, string | undefined>}
 */
const ACCOUNT_CLASSES = {
  "start-up": "edge",
  work: "quiet",
  transfer: "communication",
  "small-losses": "sync",
  "unexplained-waiting": "unknown",
  finish: "edge",
};

/**
 * What the kinds of findings mean whose names do not say it.
 * @type {Record<string, string | undefined>}
 */
const KIND_WORDS = {
  input: "waiting for input",
  gc: "garbage collection",
  gil: "waiting for Python's interpreter lock",
  lock: "waiting for a lock",
  io: "costly I/O",
  kernel: "time in system calls",
  "gpu-idle": "an idle GPU",
  placement: "crowded cores",
};

/** @param {Loss} loss */
function lossText({ who, why, cause }) {
  if (cause && CAUSE_WORDS[cause]) return `${who} ${CAUSE_WORDS[cause]}`;
  return [KIND_WORDS[why] ?? why, who].filter(Boolean).join(", ");
}

/** @param {RunReport} report @param {string} judgement */
function headline(report, judgement) {
  const wall = secondsText(report.wall_s);
  if (report.ranks.length === 0) return `Nothing was recorded in ${wall}`;
  return report.running ? `${wall} so far${judgement}` : wall + (judgement || ", incomplete");
}

/** @param {RunReport} report @param {Loss[]} losses @returns {Child[]} */
function leadSentence(report, losses) {
  if (report.ranks.length === 0) {
    return ["No process made a call that Lagline intercepts. `lagline report` says what to try."];
  }
  if (report.deadlocked_ranks.length > 0) {
    return [`${capital(ranksText(report.deadlocked_ranks))} wait for each other: a deadlock.`];
  }
  if (report.awaited_ranks.length > 0) {
    return ["The waiting leads back to ", html("b", {}, ranksText(report.awaited_ranks)), "."];
  }
  const [loss] = losses;
  if (!loss) return [];
  const place = shorten(loss.brief_place, 60);
  return [
    losses.length > 1 && "The largest loss: ",
    html("b", {}, losses.length > 1 ? lossText(loss) : capital(lossText(loss))),
    `, ${loss.when}`,
    place && ", in ",
    place && html("code", {}, place),
    ...(loss.lost_s > 0 ? [". Putting it right gains ", html("b", {}, loss.gain)] : []),
    ".",
  ];
}

/**
 * The wall time, in parts that add up to it.
 * @param {RunReport} report @param {boolean} hangs
 */
function accountBar({ account, wall_s }, hangs) {
  let losses = 0;
  const wordsFor = (/** @type {string} */ name) => {
    if (name === "small-losses" || name === "unexplained-waiting") return name.replace("-", " ");
    return hangs && name === "finish" ? "standstill" : name;
  };
  /** @type {[string, number, string][]} */
  const parts = Object.entries(account)
    .filter(([, time_s]) => time_s > 0)
    .map(([name, time_s]) => [
      `${wordsFor(name)} ${secondsText(time_s)} (${percentText(time_s / wall_s)})`,
      time_s,
      ACCOUNT_CLASSES[name] ?? `loss${losses++ % 3}`,
    ]);
  return parts.length > 1 && splitBar(parts);
}

/** @type {Section} */
function verdictSection({ report, folder, label, judgement, losses, hang }, tables) {
  const hosts = new Set(report.ranks.map((rank) => rank.host)).size;
  const ranks = report.ranks.length;
  const facts = [
    report.program,
    label,
    `${countText(ranks)} ${ranks === 1 ? "rank" : "ranks"}`,
    `${countText(hosts)} ${hosts === 1 ? "host" : "hosts"}`,
    new Date(1000 * report.start_unix_s).toLocaleString("sv").slice(0, 16),
    folder.replace(/\/+$/, "").replace(/.*\//, ""),
  ];
  const lead = hang.length > 0 ? [html("b", {}, `${capital(hang[0])}.`)] : leadSentence(report, losses);
  document.title = `${report.program}: ${headline(report, judgement)}`;
  return [
    hint(facts.filter(Boolean).join("  ·  ")),
    html("h1", {}, headline(report, judgement)),
    lead.length > 0 && html("p", { class: "lead" }, ...lead),
    ...hang.slice(1).map((text) => html("p", { class: "reason" }, `${capital(text)}.`)),
    ...report.problems.slice(0, 8).map((text) => html("p", { class: "problem" }, capital(text))),
    ...tables,
    accountBar(report, hang.length > 0),
  ];
}
