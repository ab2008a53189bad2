// The state transition graph: calls from top to bottom in their usual order, and the computation
// between them as arrows. Loops and skips run down the left side.

/** On a narrow screen, the figures go below the names. `letters` is what fits in a box. */
const WIDE_GRAPH = { left: 190, width: 430, height: 26, pitch: 56, top: 6, whole: 1080, letters: 58 };
const NARROW_GRAPH = { left: 50, width: 300, height: 42, pitch: 88, top: 6, whole: 352, letters: 36 };
/** @typedef {typeof WIDE_GRAPH} GraphLayout */

/**
 * Follows the commonest arcs from the start.
 * @param {PageData["graph"]} graph
 * @returns {number[]}
 */
function vertexOrder({ vertices, edges: arcs }) {
  const commonest = [...arcs].sort((a, b) => b.count - a.count);
  /** @type {Set<number>} */
  const order = new Set();
  /** @param {number} vertex */
  const visit = (vertex) => {
    if (order.has(vertex)) return;
    order.add(vertex);
    for (const arc of commonest) if (arc.from === vertex) visit(arc.to);
  };
  const all = [...vertices.keys()];
  all.filter((vertex) => vertices[vertex].name.startsWith("MPI_Init")).forEach(visit);
  for (const { from } of arcs) if (!arcs.some((arc) => arc.to === from)) visit(from);
  for (const arc of arcs) visit(arc.from);
  all.forEach(visit);
  /** @param {number} vertex */
  const isEnd = (vertex) => Number(vertices[vertex].name === "MPI_Finalize");
  return [...order].sort((a, b) => isEnd(a) - isEnd(b));
}

/** @param {Row} part A vertex or an arc. @param {number} total_s */
function figuresText({ count, time_s }, total_s) {
  const share = percentText(time_s / total_s, 1);
  return `${countText(count)} × ${secondsText(time_s / Math.max(1, count))} = ${secondsText(time_s)} (${share})`;
}

/**
 * @param {Row} arc @param {number} from @param {number} to Rows.
 * @param {number} total_s @param {GraphLayout} layout
 */
function arcShape(arc, from, to, total_s, { left, height, pitch, top }) {
  const [start, end] = [top + from * pitch + height - 7, top + to * pitch + 7];
  const bulge = left - (left / 190) * Math.min(220, 30 + 14 * Math.abs(to - from));
  const d =
    to === from + 1
      ? `M${left + 24},${start + 7} V${end - 13}`
      : `M${left},${start} C${bulge},${start} ${bulge},${end} ${left - 6},${end}`;
  const share = arc.time_s / total_s;
  const kind = arc.skipped > 0 ? "skip" : share >= 0.02 ? "heavy" : "";
  const line = svg("path", { d, class: kind, tabindex: -1, "stroke-width": 1.2 + 8 * share });
  return withTip(line, [arc.skipped > 0 ? "" : arc.place, arcText(arc, total_s)]);
}

/** @param {Row} arc @param {number} total_s */
function arcText(arc, total_s) {
  if (arc.skipped > 0) return `by way of ${arc.skipped} more`;
  return `${shorten(arc.brief_place, 50)}  ${figuresText(arc, total_s)}`;
}

/** @param {PageData["graph"]} graph @param {GraphLayout} layout */
function graphPicture(graph, layout) {
  const { left, width, height, pitch, top, whole, letters } = layout;
  const is_wide = layout === WIDE_GRAPH;
  const order = vertexOrder(graph);
  const head = svg(
    "marker",
    {
      id: "head",
      markerUnits: "userSpaceOnUse",
      markerWidth: 12,
      markerHeight: 12,
      refX: 3,
      refY: 6,
      orient: "auto",
    },
    svg("polygon", { points: "0,0 9,6 0,12" }),
  );
  const picture = svg("svg", { class: "graph", width: whole, viewBox: `0 0 ${whole} ${order.length * pitch}` }, head);
  for (const arc of graph.edges) {
    picture.append(arcShape(arc, order.indexOf(arc.from), order.indexOf(arc.to), graph.time_s, layout));
  }
  order.forEach((index, row) => {
    const vertex = graph.vertices[index];
    const y = top + row * pitch;
    const name = [vertex.name, vertex.caller].filter(Boolean).join(" in ");
    const figures = figuresText(vertex, graph.time_s);
    const box = svg(
      "g",
      {},
      svg("rect", { x: left, y, width, height, rx: 5 }),
      svg("text", { x: left + 10, y: y + 17 }, shorten(name, letters)),
      svg("text", { x: left + (is_wide ? width : 0) + 10, y: y + height - 9, class: "minor" }, figures),
    );
    picture.append(withTip(box, [name, figures]));
    // The arcs come longest first, so this is the main computation after the call.
    const arc = graph.edges.find((each) => each.from === index);
    if (!arc) return;
    const target = order.indexOf(arc.to) === row + 1 ? "" : `, then ${graph.vertices[arc.to].name}`;
    const kind = arc.time_s >= 0.02 * graph.time_s ? "heavy" : "minor";
    const lines =
      is_wide || arc.skipped > 0
        ? [arcText(arc, graph.time_s) + (is_wide ? shorten(target, 40) : "")]
        : [shorten(arc.brief_place, letters - 4), figuresText(arc, graph.time_s)];
    lines.forEach((line, i) => {
      picture.append(svg("text", { x: left + 40, y: y + height + 19 + 15 * i, class: kind }, line));
    });
  });
  shareTabStop([...picture.querySelectorAll("g")]);
  return picture;
}

/** @type {Section} */
function graphSection({ graph }) {
  if (graph.edges.length === 0 || !(graph.time_s > 0)) return [];
  const holder = html("div");
  const wide = matchMedia("(min-width: 1000px)");
  wide.onchange = () => holder.replaceChildren(graphPicture(graph, wide.matches ? WIDE_GRAPH : NARROW_GRAPH));
  wide.dispatchEvent(new Event("change"));
  const cut = `Left out: ${graph.left_out_vertices} calls and ${secondsText(graph.left_out_s)}.`;
  const meaning = "Boxes are calls, and arrows the computation between them.";
  return [
    hint(graph.left_out_vertices > 0 ? `${meaning} ${cut}` : meaning),
    holder,
  ];
}
