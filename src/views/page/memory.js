// How much memory the ranks used, in each space and over time.

const MEMORY_PLOT = { left: 64, top: 10, width: 330, height: 150 };

/**
 * A step curve of one row of the report's `memory`.
 * @param {Row} use
 * @param {number} wall_s
 */
function memoryCurve(use, wall_s) {
  const { left, top, width, height } = MEMORY_PLOT;
  /** @type {number[]} */
  const bytes = use.bytes;
  const most = Math.max(1, use.peak_bytes, ...bytes);
  /** @param {number} seconds */
  const x = (seconds) => left + (width * seconds) / wall_s;
  /** @param {number} size */
  const y = (size) => top + height * (1 - size / most);
  const steps = bytes.map((size, i) => `H${x(use.times_s[i])} V${y(size)}`).join(" ");
  return svg(
    "svg",
    {
      class: "curve",
      role: "img",
      "aria-label": "Memory over time",
      viewBox: `0 0 ${left + width + 20} ${top + height + 24}`,
    },
    svg("path", { d: `M${x(use.times_s[0])},${y(0)} ${steps} V${y(0)} Z` }),
    ...ticksOf(0, most, 4).map((size) =>
      svg("text", { x: left - 8, y: y(size) + 4, "text-anchor": "end" }, bytesText(size)),
    ),
    ...ticksOf(0, wall_s, 6).map((seconds) =>
      svg("text", { x: x(seconds), y: y(0) + 18, "text-anchor": "middle" }, `${seconds} s`),
    ),
  );
}

/** @type {Section} */
function memorySection({ memory, report }, tables) {
  const plots = memory.map((use) => {
    if (use.bytes.length === 0) return null;
    const title = `${use.space}: at most ${bytesText(use.peak_bytes)}, on rank ${use.rank}`;
    return html("figure", {}, html("h3", {}, title), memoryCurve(use, report.wall_s));
  });
  return [plots.some(Boolean) && html("div", { class: "beside" }, ...plots), ...tables];
}
