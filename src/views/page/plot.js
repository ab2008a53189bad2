// A plot of a few lines.

const PLOT = { left: 56, top: 10, width: 330, height: 150 };

/** @typedef {{name: string, points: number[][], is_faint?: boolean}} Line */

/**
 * Both axes begin at 0.
 * @param {string} title @param {Line[]} lines
 * @param {(x: number) => string} xText @param {(y: number) => string} yText
 */
function linePlot(title, lines, xText, yText) {
  const { left, top, width, height } = PLOT;
  const [xMost, yMost] = [0, 1].map((axis) =>
    Math.max(1e-9, ...lines.flatMap(({ points }) => points.map((point) => point[axis]))),
  );
  /** @param {number} value */
  const x = (value) => left + (width * value) / xMost;
  /** @param {number} value */
  const y = (value) => top + height * (1 - value / yMost);
  const picture = svg(
    "svg",
    { class: "lines", role: "img", "aria-label": title, viewBox: `0 0 ${left + width + 24} ${y(0) + 24}` },
    svg("path", { class: "axes", d: `M${left},${top} V${y(0)} H${left + width}` }),
    ...ticksOf(0, yMost, 5).map((value) =>
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, yText(value)),
    ),
    ...ticksOf(0, xMost, 7).map((value) =>
      svg("text", { x: x(value), y: y(0) + 16, "text-anchor": "middle" }, xText(value)),
    ),
  );
  for (const { name, points, is_faint } of lines) {
    const d = `M${points.map(([across, up]) => `${x(across)},${y(up)}`).join(" L")}`;
    picture.append(svg("path", { d, class: is_faint ? "faint" : "strong" }));
    if (is_faint || points.length > 40) continue;
    for (const [across, up] of points) {
      const dot = svg("circle", { cx: x(across), cy: y(up), r: 4, tabindex: -1 });
      picture.append(withTip(dot, [name, `${yText(up)} at ${xText(across)}`]));
    }
  }
  const key = lines.map(({ name, is_faint }) => `${is_faint ? "Dashed" : "Solid"}: ${name}.`);
  return html("figure", {}, html("h3", {}, title), picture, hint(key.join(" ")));
}
