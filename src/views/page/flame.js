// A flame graph, callers at the top. Each frame is a button that zooms to it.

/** @typedef {{name: string, time_s: number, kind: string, children: Map<string, FlameNode>}} FlameNode */

const FLAME_ROW_PX = 22;
const LEAST_FLAME_SHARE = 0.002;

/** @param {Stack[]} stacks */
function flameTree(stacks) {
  /** @type {(name: string) => FlameNode} */
  const fresh = (name) => ({ name, time_s: 0, kind: "", children: new Map() });
  const root = fresh("all");
  for (const { frames, time_s, kind } of stacks) {
    let node = root;
    root.time_s += time_s;
    for (const name of frames) {
      const child = node.children.get(name) ?? fresh(name);
      node.children.set(name, child);
      node = child;
      node.time_s += time_s;
    }
    node.kind ||= kind;
  }
  return root;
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
    const frame = button(node.name, zoom, { style, class: node.kind });
    const share = percentText(node.time_s / path[0].time_s, 1);
    into.append(withTip(frame, [node.name, `${secondsText(node.time_s)}, ${share} of all`]));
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
  /** @param {number} i */
  const show = (i) => drawFlame(flame, [flameTree(kinds[i][1])]);
  show(0);
  const names = kinds.map(([name]) => name);
  return [
    kinds.length > 1 && html("div", { class: "tools" }, choice(names, show)),
    flame,
    hint(
      "Width is time, summed over ranks and threads. Intercepted calls are blue. Sleep, spinning " +
        "and the kernel are in italics. Click a frame to zoom.",
    ),
    ...tables,
  ];
}
