// Values as short text, worded as in the text report.

/** @param {number} seconds */
function secondsText(seconds) {
  const size = Math.abs(seconds);
  if (size === 0) return "0 s";
  if (size >= 100) return `${countText(seconds)} s`;
  if (size >= 0.995) return `${seconds.toFixed(1)} s`;
  if (size >= 0.0995) return `${seconds.toFixed(2)} s`;
  const [factor, unit] = size >= 1e-3 ? [1e3, "ms"] : size >= 1e-6 ? [1e6, "µs"] : [1e9, "ns"];
  return `${(seconds * factor).toFixed(size * factor < 9.95 ? 1 : 0)} ${unit}`;
}

/** @param {number} count */
function countText(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** @param {number} share @param {number} digits */
function percentText(share, digits = 0) {
  return `${(100 * share).toFixed(digits)}%`;
}

/** @param {number} bytes */
function bytesText(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; bytes >= 999.5 && unit < units.length - 1; ++unit) bytes /= 1000;
  return `${bytes.toFixed(unit > 0 && bytes < 9.95 ? 1 : 0)} ${units[unit]}`;
}

/**
 * Sorted numbers as runs of neighbours.
 * @param {number[]} numbers
 * @returns {[number, number][]} The first and last of each.
 */
function runsOf(numbers) {
  /** @type {[number, number][]} */
  const runs = [];
  for (const number of numbers) {
    const last = runs[runs.length - 1];
    if (last && last[1] === number - 1) last[1] = number;
    else runs.push([number, number]);
  }
  return runs;
}

/**
 * "rank 1" or "ranks 0-3, 8".
 * @param {number[]} ranks
 */
function ranksText(ranks) {
  const runs = runsOf(ranks).map(([first, last]) => (first < last ? `${first}-${last}` : first));
  const more = runs.length > 4 ? `, … (${countText(ranks.length)} in all)` : "";
  return `${ranks.length === 1 ? "rank" : "ranks"} ${runs.slice(0, 4).join(", ")}${more}`;
}

/** @param {string} text */
function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Keeps both ends of a long name.
 * @param {string} text
 * @param {number} most
 */
function shorten(text, most) {
  const tail = Math.floor(most / 3);
  return text.length <= most ? text : `${text.slice(0, most - tail - 1)}…${text.slice(-tail)}`;
}

/**
 * Round numbers from `low` to `high`.
 * @param {number} low
 * @param {number} high
 */
function ticksOf(low, high, most = 8) {
  const least = (high - low) / most;
  if (!(least > 0)) return [];
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high; ++i) {
    ticks.push(Number((i * step).toPrecision(10)));
  }
  return ticks;
}
