// A sortable, searchable table. Its cells come worded as in the text report.

const FIRST_ROWS = 12;
const MORE_ROWS = 200;

/** @param {string} meaning In Markdown, as the manual has it. */
function plainText(meaning) {
  return meaning.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").replaceAll("`", "");
}

const LONGEST_CELL = 90;

/** @param {ShownColumn} column @param {number} row @param {boolean} inFull */
function tableCell({ heading, texts, numbers, is_share, is_bytes }, row, inFull) {
  const exact = is_bytes && numbers[row] ? `${countText(Number(numbers[row]))} B` : texts[row];
  const cell = html("td", { "data-heading": heading }, inFull ? exact : shorten(texts[row], LONGEST_CELL));
  cell.classList.toggle("number", numbers.length > 0);
  if (is_share && numbers[row]) {
    cell.classList.add("share");
    cell.style.backgroundSize = `${Math.min(100, 100 * Number(numbers[row]))}% 60%`;
  }
  return cell;
}

class DataTable {
  /** @param {PageTable} table */
  constructor({ title, rows, columns }) {
    this.columns = columns;
    this.rows = [...Array(rows).keys()];
    for (const { texts } of columns) while (texts.length < rows) texts.push("");
    this.limit = FIRST_ROWS;
    this.search = html("input", { type: "search", placeholder: "Search", "aria-label": title });
    this.search.addEventListener("input", () => this.show());
    this.heads = columns.map(({ heading, meaning, numbers }, i) => {
      const sorter = button(heading, () => this.sortBy(i), { title: plainText(meaning) });
      return html("th", { scope: "col", class: numbers.length > 0 ? "number" : "" }, sorter);
    });
    this.body = html("tbody");
    this.inFull = false;
    const toggle = button("In full", () => {
      this.inFull = !this.inFull;
      toggle.setAttribute("aria-pressed", `${this.inFull}`);
      this.show();
    });
    toggle.setAttribute("aria-pressed", "false");
    const is_cut = columns.some(({ is_bytes, texts }) => is_bytes || texts.some((text) => text.length > LONGEST_CELL));
    this.count = html("span", { role: "status" });
    this.more = button("Show more", () => this.showMore());
    const table = html("table", {}, html("thead", {}, html("tr", {}, ...this.heads)), this.body);
    this.element = html(
      "div",
      { class: "table" },
      html("div", { class: "tools" }, html("h3", {}, title), is_cut && toggle, rows > 5 && this.search),
      html("div", { class: "scroll" }, table),
      html("p", { class: "hint" }, this.count, this.more),
    );
    this.show();
  }

  /**
   * Numbers start largest first; a second click turns the order.
   * @param {number} column
   */
  sortBy(column) {
    const { texts, numbers } = this.columns[column];
    const before = this.heads[column].getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numbers.length > 0;
    for (const head of this.heads) head.removeAttribute("aria-sort");
    this.heads[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
    const { compare } = new Intl.Collator("en", { numeric: true });
    /** @type {(a: number, b: number) => number} */
    const order = (a, b) =>
      numbers.length > 0 ? (numbers[a] ?? -1) - (numbers[b] ?? -1) : compare(texts[a], texts[b]);
    this.rows.sort((a, b) => (descending ? order(b, a) : order(a, b)));
    this.show();
  }

  show() {
    const rows = this.rows.filter(rowFilter(this.columns, this.search.value));
    const lines = rows
      .slice(0, this.limit)
      .map((row) => html("tr", {}, ...this.columns.map((column) => tableCell(column, row, this.inFull))));
    this.body.replaceChildren(...lines);
    this.more.hidden = rows.length <= this.limit;
    const shown = this.more.hidden ? "" : `${this.limit} of ${countText(rows.length)} `;
    this.count.textContent = rows.length === 0 ? "Nothing matches." : shown;
  }

  /** The reader goes on at the first new row. */
  showMore() {
    const first = this.limit;
    this.limit += MORE_ROWS;
    this.show();
    this.body.rows[first].tabIndex = -1;
    this.body.rows[first].focus();
  }
}

/** @param {PageTable[]} tables @param {string} section @param {boolean} whole */
function tablesIn(tables, section, whole) {
  return tables.filter((each) => each.section === section && each.is_whole === whole).map(tableElement);
}

/** @param {PageTable} table */
function tableElement(table) {
  const { title, columns, notes, left_out } = table;
  const cut = left_out > 0 && hint(`The last ${countText(left_out)} rows are only in --json.`);
  if (table.is_whole) {
    const summary = html("summary", {}, html("code", {}, title), ` ${plainText(notes[0])}`);
    const folded = html("details", {}, summary);
    const unfold = () => fill(folded, {}, [new DataTable(table).element, cut]);
    folded.addEventListener("toggle", unfold, { once: true });
    return folded;
  }
  const said = notes.filter(Boolean).slice(0, MORE_ROWS);
  if (columns.length > 0) return fill(new DataTable(table).element, {}, [cut, ...said.map(hint)]);
  const paragraphs = said.map((note) => html("p", {}, note));
  return html("div", { class: "notes" }, html("h3", {}, title), ...paragraphs);
}
