// Draws a view of the heat map, and converts between its pixels and seconds or rows.

const HEAT_MARGIN = { left: 72, top: 10, right: 14, bottom: 24 };
/** No cell is thinner, so that one slow rank among thousands can be seen. */
const LEAST_CELL_PX = 3;
/** Further losses are outlined, but get a number only when chosen. */
const NUMBERED_LOSSES = 20;

class HeatFrame {
  /** @param {HTMLCanvasElement} canvas @param {HeatData} data @param {View} view */
  constructor(canvas, data, view) {
    this.data = data;
    this.view = view;
    this.width = Math.max(1, canvas.clientWidth - HEAT_MARGIN.left - HEAT_MARGIN.right);
    this.height = Math.max(1, canvas.clientHeight - HEAT_MARGIN.top - HEAT_MARGIN.bottom);
    this.span_s = view.end_s - view.start_s;
    this.rowCount = view.endRow - view.firstRow;
    this.rowsPerCell = Math.ceil((this.rowCount * LEAST_CELL_PX) / this.height);
    this.binsPerCell = Math.ceil((2 * this.span_s) / data.bin_s / this.width);
    this.rowPx = this.height / (Math.ceil(this.rowCount / this.rowsPerCell) * this.rowsPerCell);
  }

  /** @param {number} seconds */
  x(seconds) {
    return Math.round(
      HEAT_MARGIN.left + ((seconds - this.view.start_s) / this.span_s) * this.width,
    );
  }

  /** @param {number} row */
  y(row) {
    return Math.round(HEAT_MARGIN.top + (row - this.view.firstRow) * this.rowPx);
  }

  /**
   * The second and row nearest to a pixel.
   * @param {number} x
   * @param {number} y
   */
  pointAt(x, y) {
    const across = clamp((x - HEAT_MARGIN.left) / this.width, 0, 1);
    const down = clamp(Math.floor((y - HEAT_MARGIN.top) / this.rowPx), 0, this.rowCount - 1);
    return { seconds: this.view.start_s + across * this.span_s, row: this.view.firstRow + down };
  }

  /**
   * The first bin of the cell that holds a second.
   * @param {number} seconds
   */
  firstBinAt(seconds) {
    return Math.floor(seconds / this.data.bin_s / this.binsPerCell) * this.binsPerCell;
  }

  /** @param {string} layer @param {number} bin */
  column(layer, bin) {
    return this.data.column(layer, this.view, this.rowsPerCell, bin, bin + this.binsPerCell);
  }

  /**
   * The boxes around a loss, a little wider than its cells so as not to cover them. What holds
   * all along has them only while it is chosen, or they would cover all others.
   * @param {Loss} loss @param {Loss} [chosen]
   * @returns {[number, number, number, number][]} Left, top, width and height.
   */
  boxesOf(loss, chosen) {
    const { firstRow, endRow, start_s, end_s } = this.view;
    const [from_s, to_s] = [loss.start_s ?? 0, loss.end_s ?? end_s];
    if ((loss.start_s == null && loss !== chosen) || to_s < start_s || from_s > end_s) return [];
    const rows = this.data.rowsOf(loss).filter((row) => row >= firstRow && row < endRow);
    const cells = new Set(rows.map((row) => Math.floor((row - firstRow) / this.rowsPerCell)));
    const pad = this.rowPx * this.rowsPerCell < 10 ? 4 : -1;
    const left = this.x(Math.max(from_s, start_s));
    const width = Math.max(6, this.x(Math.min(to_s, end_s)) - left);
    return runsOf([...cells]).map(([first, last]) => {
      const top = this.y(firstRow + first * this.rowsPerCell) - pad;
      return [left, top, width, this.y(firstRow + (last + 1) * this.rowsPerCell) + pad - top];
    });
  }
}

/** @param {CanvasRenderingContext2D} pen @param {HeatFrame} frame @param {string} layer */
function paintCells(pen, frame, layer) {
  const { data, view, binsPerCell, rowsPerCell } = frame;
  const colourAt = rampOf(LAYERS[layer].ramp);
  const gap = frame.rowPx >= 12 ? 1 : 0;
  const endBin = Math.min(data.bins, view.end_s / data.bin_s);
  for (let bin = frame.firstBinAt(view.start_s); bin < endBin; bin += binsPerCell) {
    const left = frame.x(Math.max(bin * data.bin_s, view.start_s));
    const width = frame.x(Math.min((bin + binsPerCell) * data.bin_s, view.end_s)) - left;
    frame.column(layer, bin).forEach(({ percent }, i) => {
      if (Number.isNaN(percent)) return;
      const row = view.firstRow + i * rowsPerCell;
      pen.fillStyle = colourAt(LAYERS[layer].level(percent));
      pen.fillRect(left, frame.y(row), width, frame.y(row + rowsPerCell) - frame.y(row) - gap);
    });
  }
}

/**
 * Hatching, which shows through where nothing was measured.
 * @param {CanvasRenderingContext2D} pen
 * @param {HeatFrame} frame
 */
function paintGround(pen, { width, height }) {
  pen.save();
  pen.translate(HEAT_MARGIN.left, HEAT_MARGIN.top);
  pen.rect(0, 0, width, height);
  pen.clip();
  pen.beginPath();
  for (let x = 0; x < width + height; x += 7) {
    pen.moveTo(x, 0);
    pen.lineTo(x - height, height);
  }
  pen.strokeStyle = themeColour("line");
  pen.stroke();
  pen.restore();
}

/** @param {CanvasRenderingContext2D} pen @param {HeatFrame} frame */
function paintAxes(pen, frame) {
  const { view, data } = frame;
  const bottom = HEAT_MARGIN.top + frame.height;
  pen.fillStyle = themeColour("faint");
  pen.textAlign = "center";
  for (const seconds of ticksOf(view.start_s, view.end_s, frame.width / 80)) {
    pen.fillRect(frame.x(seconds), bottom, 1, 4);
    pen.fillText(`${seconds} s`, frame.x(seconds), bottom + 14);
  }
  pen.textAlign = "right";
  const rows = ticksOf(view.firstRow, view.endRow - 0.5, frame.height / 16);
  for (const row of rows.filter(Number.isInteger)) {
    const middle = frame.y(row) + frame.rowPx / 2;
    pen.fillText(`rank ${data.ranks[row].rank}`, HEAT_MARGIN.left - 8, middle);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {HeatFrame} frame
 * @param {Loss[]} losses
 * @param {Loss} [chosen]
 */
function paintLosses(pen, frame, losses, chosen) {
  const [ink, paper] = [themeColour("ink"), themeColour("paper")];
  pen.textAlign = "center";
  pen.strokeStyle = ink;
  for (let i = losses.length; i-- > 0;) {
    const boxes = frame.boxesOf(losses[i], chosen);
    pen.lineWidth = losses[i] === chosen ? 3 : 1;
    for (const box of boxes) pen.strokeRect(...box);
    if (boxes.length === 0 || (i >= NUMBERED_LOSSES && losses[i] !== chosen)) continue;
    const [left, top, , height] = boxes[0];
    const width = pen.measureText(`${i + 1}`).width + 9;
    const x = height < 24 ? left - width : left;
    pen.fillStyle = ink;
    pen.fillRect(x, top, width, 16);
    pen.fillStyle = paper;
    pen.fillText(`${i + 1}`, x + width / 2, top + 9);
  }
}
