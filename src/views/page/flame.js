// A flame graph, callers at the top. Each frame is a button that zooms to it.

/**
 * In a diff, `time_s` is that of both runs together.
 * @typedef {{name: string, time_s: number, before_s?: number, kind: string,
 *   children: Map<string, FlameNode>}} FlameNode
 */

const FLAME_ROW_PX = 22;
const LEAST_FLAME_SHARE = 0.002;

/** @param {Stack[]} stacks @param {Set<string>} calls The names of intercepted calls. */
function flameTree(stacks, calls = new Set()) {
  /** @type {(name: string) => FlameNode} */
  const fresh = (name) => ({ name, time_s: 0, kind: calls.has(name) ? "call" : "", children: new Map() });
  const root = fresh("all");
  for (const { frames, time_s, before_s, kind = "" } of stacks) {
    /** @param {FlameNode} into */
    const add = (into) => {
      into.time_s += time_s + (before_s ?? 0);
      if (before_s !== undefined) into.before_s = (into.before_s ?? 0) + before_s;
    };
    let node = root;
    add(root);
    for (const name of frames) {
      const child = node.children.get(name) ?? fresh(name);
      node.children.set(name, child);
      node = child;
      add(node);
    }
    node.kind ||= kind;
  }
  return root;
}

/** @param {FlameNode} node @param {FlameNode} root */
function flameFigures({ time_s, before_s }, root) {
  if (before_s !== undefined) return `${secondsText(before_s)}, then ${secondsText(time_s - before_s)}`;
  return `${secondsText(time_s)}, ${percentText(time_s / root.time_s, 1)} of all`;
}

/** @param {FlameNode} node */
function flameClass({ time_s, before_s, kind }) {
  if (before_s === undefined) return kind;
  const growth = (time_s - 2 * before_s) / time_s;
  if (Math.abs(growth) < 0.05) return "same";
  return `${growth > 0 ? "grew" : "shrank"}${Math.abs(growth) > 0.2 ? " much" : ""}`;
}

/**
 * Narrows the flame graph of the samples.
 * @param {?Excerpt} excerpt Null for the whole run.
 */
function narrowTo(excerpt) {
  dispatchEvent(new CustomEvent("narrow", { detail: excerpt }));
}

/** @param {Samples} samples @param {Excerpt} excerpt @returns {Stack[]} */
function stacksWithin(samples, { rows, start_s, end_s }) {
  const wanted = new Set(rows);
  /** @type {Map<number, number>} */
  const times_s = new Map();
  samples.frames.forEach((frame, i) => {
    const seconds = samples.times_ms[i] / 1e3;
    if (!wanted.has(samples.rows[i]) || seconds < start_s || seconds > end_s) return;
    times_s.set(frame, (times_s.get(frame) ?? 0) + samples.weights_us[i] / 1e6);
  });
  return [...times_s].map(([last, time_s]) => {
    const frames = [];
    for (let at = last; at !== 0; at = samples.parents[at]) frames.unshift(samples.texts[samples.names[at]]);
    return { frames, time_s, kind: samples.kinds[samples.names[last]] };
  });
}

/**
 * Shows the last node of `path` at full width, below its callers.
 * @param {HTMLElement} into
 * @param {FlameNode[]} path
 */
function drawFlame(into, path) {
  const width_s = path[path.length - 1].time_s;
  let deepest = 0;
  /** @param {FlameNode[]} route @param {number} left @param {number} width */
  const addFrame = (route, left, width) => {
    const node = route[route.length - 1];
    const zoom = () => {
      drawFlame(into, route);
      /** @type {HTMLElement} */ (into.children[route.length - 1]).focus();
    };
    const top = (route.length - 1) * FLAME_ROW_PX;
    const style = `left: ${100 * left}%; width: ${100 * width}%; top: ${top}px`;
    const frame = button(node.name, zoom, { style, class: flameClass(node) });
    into.append(withTip(frame, [node.name, flameFigures(node, path[0])]));
    deepest = Math.max(deepest, route.length);
  };
  /** @param {FlameNode[]} route @param {number} left */
  const addChildren = (route, left) => {
    const children = [...route[route.length - 1].children.values()];
    for (const child of children.sort((a, b) => b.time_s - a.time_s)) {
      const width = child.time_s / width_s;
      if (!(width >= LEAST_FLAME_SHARE)) break;
      addFrame([...route, child], left, width);
      addChildren([...route, child], left);
      left += width;
    }
  };
  into.replaceChildren();
  path.forEach((_, depth) => addFrame(path.slice(0, depth + 1), 0, 1));
  addChildren(path, 0);
  shareTabStop([...into.querySelectorAll("button")]);
  into.style.height = `${deepest * FLAME_ROW_PX}px`;
}

/** @type {Section} */
function flameSection(data, tables) {
  /** @type {[string, Stack[]][]} */
  const all = [
    ["Samples", data.sampled_stacks],
    ["Call paths", data.stacks],
    ["Regions", data.region_stacks],
  ];
  const kinds = all.filter(([, stacks]) => stacks.length > 0);
  if (kinds.length === 0) return [];
  const flame = html("div", { class: "flame" });
  const scope = html("span", { id: "scope", role: "status" });
  const widen = button("Whole run", () => narrowTo(null));
  const calls = new Set(data.samples.texts.filter((_, i) => data.samples.kinds[i] === "call"));
  let kind = 0;
  /** @type {?Excerpt} */
  let excerpt = null;
  const show = () => {
    const [name, whole] = kinds[kind];
    const within = name === "Samples" ? excerpt : null;
    const stacks = within ? stacksWithin(data.samples, within) : whole;
    drawFlame(flame, [flameTree(stacks, calls)]);
    widen.disabled = !within;
    scope.textContent = excerpt ? "All ranks, all along: only samples have times." : "";
    if (!within) return;
    const ranks = ranksText(within.rows.map((row) => data.report.ranks[row].rank));
    const when = `${within.start_s.toFixed(1)} to ${within.end_s.toFixed(1)} s`;
    scope.textContent = `${capital(ranks)}, ${when}${stacks.length > 0 ? "" : ": no sample"}.`;
  };
  addEventListener("narrow", (event) => {
    excerpt = /** @type {CustomEvent} */ (event).detail;
    show();
  });
  show();
  const chooser = choice(
    kinds.map(([name]) => name),
    (i) => {
      kind = i;
      show();
    },
  );
  return [
    html("div", { class: "tools" }, kinds.length > 1 && chooser, scope, widen),
    flame,
    hint(
      "Width is time, summed over ranks and threads. Intercepted calls are blue. Sleep, spinning " +
        "and the kernel are in italics. Click a frame to zoom; the arrow keys move.",
    ),
    ...tables,
  ];
}
