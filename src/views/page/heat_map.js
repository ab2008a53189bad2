// The rank-by-time heat map: its controls, zoom, hover and keys.

const HEAT_HELP =
  "Drag to zoom; click an outline for its evidence. Keys: arrows, + and −, Enter, Escape.";

class HeatMap {
  /** @param {PageData} page */
  constructor(page) {
    this.data = new HeatData(page);
    this.losses = page.losses;
    const rows = this.data.ranks.length;
    /** @type {View} */
    this.whole = { start_s: 0, end_s: page.report.wall_s, firstRow: 0, endRow: rows };
    this.view = this.whole;
    this.cursor = { seconds: page.report.wall_s / 2, row: 0 };
    /** @type {Loss | undefined} */
    this.chosen = undefined;
    /** @type {(loss: number) => void} */
    this.onChoose = () => {};

    const names = [...this.data.layers.keys()];
    this.layer = names[0];
    const layers = choice(
      names.map((name) => this.data.titleOf(name)),
      (i) => {
        this.layer = names[i];
        this.paint();
      },
    );
    this.canvas = html("canvas", {
      id: "heat",
      tabindex: 0,
      role: "application",
      "aria-label": `Heat map of ranks over time. ${HEAT_HELP}`,
      style: `height: ${clamp(rows * 24, 120, 300) + HEAT_MARGIN.top + HEAT_MARGIN.bottom}px`,
    });
    this.box = html("div", { class: "box", hidden: "" });
    this.key = html("span", { class: "key" });
    this.status = html("span", { id: "view" });
    this.reset = button("Show all", () => this.show(this.whole));
    this.element = html(
      "div",
      {},
      html("div", { class: "tools" }, layers, this.key, this.reset),
      html("div", { class: "plot" }, this.canvas, this.box),
      html("p", { class: "hint" }, this.status, " ", HEAT_HELP),
    );
    this.listen();
    keepPainted(this.canvas, () => this.paint());
  }

  frame() {
    return new HeatFrame(this.canvas, this.data, this.view);
  }

  paint() {
    if (this.canvas.clientWidth === 0) return;
    const frame = this.frame();
    const pen = freshPen(this.canvas);
    paintGround(pen, frame);
    paintCells(pen, frame, this.layer);
    paintAxes(pen, frame);
    paintLosses(pen, frame, this.losses, this.chosen);

    const { ends, ramp } = LAYERS[this.layer];
    const hatched = html(
      "span",
      { class: "legend" },
      html("i", { class: "hatch" }),
      "not measured",
    );
    this.key.replaceChildren(legend(ends[0], ramp, ends[1]), hatched);
    const pick = this.layer === "wait" ? "most unusual" : "worst";
    const merged =
      frame.rowsPerCell > 1 ? `; each line is the ${pick} of ${frame.rowsPerCell}` : "";
    const ranks = `${countText(frame.rowCount)} of ${countText(this.whole.endRow)} ranks`;
    const { start_s, end_s } = this.view;
    const digits = end_s - start_s < 0.1 ? 2 : 1;
    const when = `${start_s.toFixed(digits)} to ${end_s.toFixed(digits)} s`;
    this.status.textContent = `${when}, ${ranks}${merged}.`;
    this.reset.disabled = this.view === this.whole;
  }

  /** @param {Loss} [loss] */
  mark(loss) {
    this.chosen = loss;
    this.paint();
  }

  /**
   * Shows a view, moved and cut to lie within the run.
   * @param {View} view
   */
  show(view) {
    const { end_s: wall_s, endRow: rows } = this.whole;
    const span_s = Math.min(wall_s, Math.max(view.end_s - view.start_s, 4 * this.data.bin_s));
    const count = clamp(Math.round(view.endRow - view.firstRow), 1, rows);
    const start_s = clamp(view.start_s, 0, wall_s - span_s);
    const firstRow = clamp(Math.round(view.firstRow), 0, rows - count);
    const part = { start_s, end_s: start_s + span_s, firstRow, endRow: firstRow + count };
    this.view = span_s === wall_s && count === rows ? this.whole : part;
    this.box.hidden = true;
    this.paint();
    const shown = Array.from({ length: count }, (_, i) => firstRow + i);
    narrowTo(this.view === this.whole ? null : { rows: shown, start_s, end_s: part.end_s });
  }

  /** @param {Loss} loss @returns {Excerpt} */
  excerptOf(loss) {
    return { rows: this.data.rowsOf(loss), start_s: loss.start_s ?? 0, end_s: loss.end_s ?? this.whole.end_s };
  }

  /**
   * Moves the page, and the view if that cuts the loss off.
   * @param {Loss} loss
   */
  reveal(loss) {
    const { rows, start_s, end_s } = this.excerptOf(loss);
    const { view } = this;
    const fits =
      start_s >= view.start_s && end_s <= view.end_s && rows.every((row) => row >= view.firstRow && row < view.endRow);
    if (view !== this.whole && !fits) this.zoomTo(loss);
    this.canvas.scrollIntoView({ block: "nearest" });
    narrowTo(this.excerptOf(loss));
  }

  /** @param {Loss} loss */
  zoomTo(loss) {
    const excerpt = this.excerptOf(loss);
    const { rows } = excerpt;
    const margin_s = (excerpt.end_s - excerpt.start_s) / 2;
    const [start_s, end_s] = [excerpt.start_s - margin_s, excerpt.end_s + margin_s];
    this.cursor = { seconds: excerpt.start_s + margin_s, row: rows[0] };
    this.show({ start_s, end_s, firstRow: rows[0] - 8, endRow: rows[rows.length - 1] + 9 });
    narrowTo(excerpt);
  }

  /**
   * Zooms around the cursor. A few ranks all stay in view.
   * @param {number} factor
   */
  scale(factor) {
    const { seconds, row } = this.cursor;
    const { start_s, end_s, firstRow, endRow } = this.view;
    const rowFactor = Math.max(factor, Math.min(1, 8 / (endRow - firstRow)));
    this.show({
      start_s: seconds - (seconds - start_s) * factor,
      end_s: seconds + (end_s - seconds) * factor,
      firstRow: row + 0.5 - (row + 0.5 - firstRow) * rowFactor,
      endRow: row + 0.5 + (endRow - row - 0.5) * rowFactor,
    });
  }

  /**
   * Moves the cursor by cells; the view follows it.
   * @param {number} across
   * @param {number} down
   */
  step(across, down) {
    const frame = this.frame();
    const step_s = Math.max(this.data.bin_s, frame.span_s / 60);
    const seconds = clamp(this.cursor.seconds + across * step_s, 0, this.whole.end_s);
    const row = clamp(this.cursor.row + down * frame.rowsPerCell, 0, this.whole.endRow - 1);
    this.cursor = { seconds, row };
    const start_s = clamp(this.view.start_s, seconds - frame.span_s, seconds);
    const firstRow = clamp(this.view.firstRow, row + 1 - frame.rowCount, row);
    if (start_s === this.view.start_s && firstRow === this.view.firstRow) return;
    this.show({
      start_s,
      end_s: start_s + frame.span_s,
      firstRow,
      endRow: firstRow + frame.rowCount,
    });
  }

  /** The index of the loss under the cursor, or -1. The smallest wins, so all can be reached. */
  lossAtCursor() {
    const frame = this.frame();
    const [x, y] = [frame.x(this.cursor.seconds), frame.y(this.cursor.row + 0.5)];
    let found = { index: -1, area: Infinity };
    this.losses.forEach((loss, index) => {
      for (const [left, top, width, height] of frame.boxesOf(loss, this.chosen)) {
        const inside = x >= left && x <= left + width && y >= top && y <= top + height;
        if (inside && width * height < found.area) found = { index, area: width * height };
      }
    });
    return found.index;
  }

  chooseAtCursor() {
    const index = this.lossAtCursor();
    if (index >= 0) this.onChoose(index);
  }

  /** Says what the cell under the cursor holds. */
  describe() {
    const frame = this.frame();
    const { firstRow, endRow } = this.view;
    const { seconds } = this.cursor;
    const bin = frame.firstBinAt(seconds);
    const cell = Math.floor(
      (clamp(this.cursor.row, firstRow, endRow - 1) - firstRow) / frame.rowsPerCell,
    );
    const { row } = frame.column(this.layer, bin)[cell];
    const lines = [...this.data.layers.keys()].map((layer) => {
      const percent = this.data.mean(layer, row, bin, bin + frame.binsPerCell);
      const [title, meaning] = [this.data.titleOf(layer), LAYERS[layer].meaning];
      return Number.isNaN(percent) ? `${title}: not measured` : `${percent.toFixed(0)}% ${meaning}`;
    });
    const { rank, host } = this.data.ranks[row];
    const index = this.lossAtCursor();
    if (index >= 0) lines.push(`Loss ${index + 1}: ${this.losses[index].why}`);
    this.canvas.style.cursor = index >= 0 ? "pointer" : "crosshair";
    const { left, top } = this.canvas.getBoundingClientRect();
    const title = `Rank ${rank} (${host}) at ${seconds.toFixed(2)} s`;
    showTip(this.canvas, left + frame.x(seconds), top + frame.y(row + 0.5), [title, ...lines]);
  }

  /**
   * Puts the box around a view.
   * @param {View} view
   */
  outline({ start_s, end_s, firstRow, endRow }) {
    const frame = this.frame();
    const [left, top] = [frame.x(start_s), frame.y(firstRow)];
    const [width, height] = [frame.x(end_s) - left, frame.y(endRow) - top];
    this.box.style.cssText = `left:${left}px; top:${top}px; width:${width}px; height:${height}px`;
    this.box.hidden = false;
  }

  /**
   * The view from a point to the cursor.
   * @param {{seconds: number, row: number}} from
   * @returns {View}
   */
  spanFrom(from) {
    const { seconds, row } = this.cursor;
    return {
      start_s: Math.min(from.seconds, seconds),
      end_s: Math.max(from.seconds, seconds),
      firstRow: Math.min(from.row, row),
      endRow: Math.max(from.row, row) + 1,
    };
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const arrow = ARROWS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrow) this.step(...arrow);
    else if (event.key === "+" || event.key === "=") this.scale(0.5);
    else if (event.key === "-") this.scale(2);
    else if (event.key === "Escape") this.show(this.whole);
    else if (event.key === "Enter") this.chooseAtCursor();
    else return;
    event.preventDefault();
    this.outline(this.spanFrom(this.cursor));
    if (event.key !== "Escape") this.describe();
  }

  listen() {
    const { canvas } = this;
    /** @type {?{x: number, y: number, seconds: number, row: number}} */
    let start = null;
    /** @param {MouseEvent} event */
    const follow = (event) => (this.cursor = this.frame().pointAt(event.offsetX, event.offsetY));
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      start = { x: event.offsetX, y: event.offsetY, ...follow(event) };
      canvas.setPointerCapture(event.pointerId);
      this.describe();
    };
    canvas.onpointermove = (event) => {
      follow(event);
      if (start) this.outline(this.spanFrom(start));
      this.describe();
    };
    canvas.onpointerup = (event) => {
      if (!start) return;
      // A level drag zooms time alone, and an upright one ranks alone.
      const [wide, tall] = [Math.abs(event.offsetX - start.x), Math.abs(event.offsetY - start.y)];
      const { start_s, end_s } = wide > 6 ? this.spanFrom(start) : this.view;
      const { firstRow, endRow } = tall > 12 ? this.spanFrom(start) : this.view;
      start = null;
      this.box.hidden = true;
      if (wide > 6 || tall > 12) this.show({ start_s, end_s, firstRow, endRow });
      else this.chooseAtCursor();
    };
    canvas.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      follow(event);
      this.scale(event.deltaY > 0 ? 1.25 : 0.8);
    };
    canvas.ondblclick = () => this.show(this.whole);
    canvas.onkeydown = (event) => this.onKey(event);
    canvas.onpointerleave = hideTipOfMouse;
    canvas.onblur = () => {
      this.box.hidden = true;
      hideTipOf(canvas);
    };
  }
}
