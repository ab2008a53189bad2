// Who sent how much to whom.

const MATRIX_MARGIN = 44;

class MessageMatrix {
  /** @param {PageData["matrix"]} matrix */
  constructor({ ranks, block, cells }) {
    this.block = block;
    this.side = Math.ceil(ranks / block);
    this.cells = new Map(
      cells.map((pair) => [
        Math.floor(pair.from / block) * this.side + Math.floor(pair.to / block),
        pair,
      ]),
    );
    /** @type {"bytes" | "count"} */
    this.measure = "bytes";
    this.cursor = [0, 0];
    const size = clamp(this.side * 48, 160, 420) + MATRIX_MARGIN;
    this.canvas = html("canvas", {
      id: "matrix",
      tabindex: 0,
      role: "application",
      "aria-label": "Messages by sender and receiver. Arrow keys move.",
      style: `width: min(${size}px, 100vw - 56px); aspect-ratio: 1`,
    });
    this.box = html("div", { class: "box", hidden: "" });
    this.key = html("p", { class: "hint" });
    const measures = choice(["Bytes", "Messages"], (i) => {
      this.measure = i === 0 ? "bytes" : "count";
      this.paint();
    });
    const blocks = block > 1 && hint(`A cell is the pair with most bytes of ${block} × ${block}.`);
    const tools = html("div", { class: "tools" }, measures);
    this.element = html("div", {}, tools, html("div", { class: "plot" }, this.canvas, this.box), this.key, blocks);
    this.canvas.onpointermove = this.canvas.onpointerdown = ({ offsetX, offsetY }) =>
      this.describe([offsetX, offsetY].map((at) => Math.floor((at - MATRIX_MARGIN) / this.cellPx)));
    this.canvas.onkeydown = (event) => {
      const arrow = ARROWS[event.key];
      if (!arrow) return;
      event.preventDefault();
      this.describe(this.cursor.map((at, i) => at + arrow[i]));
    };
    this.canvas.onpointerleave = hideTipOfMouse;
    this.canvas.onfocus = () => this.describe(this.cursor);
    this.canvas.onblur = () => {
      this.box.hidden = true;
      hideTipOf(this.canvas);
    };
    keepPainted(this.canvas, () => this.paint());
  }

  get cellPx() {
    return (this.canvas.clientWidth - MATRIX_MARGIN) / this.side;
  }

  /** @param {number} cell */
  pixel(cell) {
    return Math.round(MATRIX_MARGIN + cell * this.cellPx);
  }

  /** @param {number[]} cursor Column and row. */
  describe(cursor) {
    this.cursor = cursor.map((at) => clamp(at, 0, this.side - 1));
    const [column, row] = this.cursor;
    const pair = this.cells.get(row * this.side + column);
    const { from, to } = pair ?? { from: row * this.block, to: column * this.block };
    const side = Math.ceil(this.cellPx);
    this.box.style.cssText = `left:${this.pixel(column)}px; top:${this.pixel(row)}px; width:${side}px; height:${side}px`;
    this.box.hidden = false;
    const { left, top } = this.canvas.getBoundingClientRect();
    showTip(this.canvas, left + this.pixel(column + 0.5), top + this.pixel(row + 0.5), [
      `Rank ${from} to rank ${to}`,
      pair ? `${countText(pair.count)} messages, ${countText(pair.bytes)} bytes` : "no messages",
    ]);
  }

  paint() {
    const pen = freshPen(this.canvas);
    const colourAt = rampOf("wait");
    let most = 1;
    for (const pair of this.cells.values()) most = Math.max(most, pair[this.measure]);
    const whole = this.pixel(this.side) - MATRIX_MARGIN;
    pen.fillStyle = colourAt(0);
    pen.fillRect(MATRIX_MARGIN, MATRIX_MARGIN, whole, whole);
    const size = Math.ceil(this.cellPx);
    for (const [index, pair] of this.cells) {
      // Even the quietest pair differs from one that sent nothing.
      pen.fillStyle = colourAt(0.15 + (0.85 * pair[this.measure]) / most);
      pen.fillRect(
        this.pixel(index % this.side),
        this.pixel(Math.floor(index / this.side)),
        size,
        size,
      );
    }
    pen.fillStyle = themeColour("faint");
    pen.fillText("receiver", MATRIX_MARGIN, 12);
    pen.fillText("sender", 0, MATRIX_MARGIN - 10);
    for (const rank of ticksOf(0, this.side * this.block - 0.5).filter(Number.isInteger)) {
      const middle = this.pixel(rank / this.block + 0.5);
      pen.textAlign = "center";
      pen.fillText(`${rank}`, middle, MATRIX_MARGIN - 10);
      pen.textAlign = "right";
      pen.fillText(`${rank}`, MATRIX_MARGIN - 6, middle + 3);
    }
    const mostText = this.measure === "bytes" ? bytesText(most) : countText(most);
    this.key.replaceChildren(legend("none", "wait", mostText));
  }
}

/** @type {Section} */
function messageSection({ matrix }, tables) {
  if (matrix.cells.length === 0) return [];
  return [html("div", { class: "beside" }, new MessageMatrix(matrix).element, ...tables)];
}
