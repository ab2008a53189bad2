// The heat map's values, and how many of them become one cell on the screen.

const UNMEASURED = 255;

/**
 * @typedef {object} Layer
 * @property {string} title
 * @property {string} ramp
 * @property {[string, string]} ends Of the legend.
 * @property {string} meaning
 * @property {(percent: number) => number} level From 0, all is well, to 1.
 */

/** @type {Record<string, Layer>} */
const LAYERS = {
  speed: {
    title: "Speed",
    ramp: "slow",
    ends: ["normal", "half speed"],
    meaning: "of normal speed",
    level: (percent) => (100 - percent) / 50,
  },
  wait: {
    title: "Waiting",
    ramp: "wait",
    ends: ["0%", "100% of the time"],
    meaning: "of the time waiting",
    level: (percent) => percent / 100,
  },
  off_core: {
    title: "Off CPU",
    ramp: "off",
    ends: ["0%", "50% of the time"],
    meaning: "of the time off its CPU",
    level: (percent) => percent / 50,
  },
  gpu: {
    title: "GPU",
    ramp: "slow",
    ends: ["normal", "half speed"],
    meaning: "of normal GPU speed",
    level: (percent) => (100 - percent) / 50,
  },
  gpu_idle: {
    title: "GPU idle",
    ramp: "off",
    ends: ["0%", "100% of the time"],
    meaning: "of the time with an idle GPU",
    level: (percent) => percent / 100,
  },
};

/** @param {string} base64 */
function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return bytes;
}

class HeatData {
  /** @param {PageData} data */
  constructor({ heat, report, has_mpi }) {
    this.hasMpi = has_mpi;
    this.bin_s = heat.bin_s;
    this.bins = heat.bins;
    this.ranks = report.ranks;
    this.layers = new Map(Object.entries(heat.layers).map(([name, text]) => [name, bytesOf(text)]));
    this.rows = new Map(report.ranks.map((rank, row) => [`${rank.step} ${rank.rank}`, row]));
  }

  /** @param {string} layer */
  titleOf(layer) {
    return layer === "wait" && this.hasMpi ? "MPI wait" : LAYERS[layer].title;
  }

  /**
   * The rows of a loss's culprits, or all if it names none.
   * @param {Loss} loss
   */
  rowsOf(loss) {
    if (loss.ranks.length === 0) return [...this.ranks.keys()];
    return loss.ranks.flatMap((rank) => this.rows.get(`${loss.step} ${rank}`) ?? []);
  }

  /**
   * A row's mean over some bins, in percent; NaN if none was measured.
   * @param {string} layer @param {number} row @param {number} firstBin @param {number} endBin
   */
  mean(layer, row, firstBin, endBin) {
    const cells = /** @type {Uint8Array} */ (this.layers.get(layer));
    let sum = 0;
    let count = 0;
    for (let bin = firstBin; bin < Math.min(endBin, this.bins); ++bin) {
      const percent = cells[row * this.bins + bin];
      if (percent === UNMEASURED) continue;
      sum += percent;
      ++count;
    }
    return sum / count;
  }

  /**
   * One column of the screen. Ranks that share a cell are never averaged: the cell shows the worst
   * of them. For waiting it shows the one most unlike all others, as a culprit waits least.
   * @param {string} layer @param {View} view @param {number} rowsPerCell
   * @param {number} firstBin @param {number} endBin
   * @returns {{row: number, percent: number}[]}
   */
  column(layer, view, rowsPerCell, firstBin, endBin) {
    const percents = new Float32Array(view.endRow - view.firstRow);
    let sum = 0;
    let count = 0;
    for (let i = 0; i < percents.length; ++i) {
      percents[i] = this.mean(layer, view.firstRow + i, firstBin, endBin);
      if (Number.isNaN(percents[i])) continue;
      sum += percents[i];
      ++count;
    }
    const oddness =
      layer === "wait"
        ? (/** @type {number} */ percent) => Math.abs(percent - sum / count)
        : LAYERS[layer].level;
    const cells = [];
    for (let first = 0; first < percents.length; first += rowsPerCell) {
      let worst = first;
      for (let i = first + 1; i < Math.min(first + rowsPerCell, percents.length); ++i) {
        const worse = oddness(percents[i]) > oddness(percents[worst]);
        if (worse || Number.isNaN(percents[worst])) worst = i;
      }
      cells.push({ row: view.firstRow + worst, percent: percents[worst] });
    }
    return cells;
  }
}
