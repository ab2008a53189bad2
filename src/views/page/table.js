// A sortable, searchable table. Its cells come worded as in the text report.

const FIRST_ROWS = 12;
const MORE_ROWS = 200;

/** @param {string} meaning In Markdown, as the manual has it. */
function plainText(meaning) {
  return meaning.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").replaceAll("`", "");
}

/** @param {ShownColumn} column @param {number} row */
function tableCell({ texts, numbers, is_share }, row) {
  const text = texts[row];
  const cell = html("td", text.length > 40 ? { title: text } : {}, shorten(text, 90));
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
    this.footer = html("p", { class: "hint" });
    const table = html("table", {}, html("thead", {}, html("tr", {}, ...this.heads)), this.body);
    this.element = html(
      "div",
      { class: "table" },
      html("div", { class: "tools" }, html("h3", {}, title), this.rows.length > 5 && this.search),
      html("div", { class: "scroll" }, table),
      this.footer,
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

  /** The rows that hold every word of the search. */
  matches() {
    const words = this.search.value.toLowerCase().split(" ").filter(Boolean);
    if (words.length === 0) return this.rows;
    const searched = this.columns.filter(({ numbers, is_id }) => is_id || numbers.length === 0);
    return this.rows.filter((row) => {
      const text = searched.map(({ texts }) => texts[row].toLowerCase()).join(" ");
      return words.every((word) => text.includes(word));
    });
  }

  show() {
    const rows = this.matches();
    const lines = rows
      .slice(0, this.limit)
      .map((row) => html("tr", {}, ...this.columns.map((column) => tableCell(column, row))));
    this.body.replaceChildren(...lines);
    this.footer.replaceChildren(rows.length === 0 ? "Nothing matches." : "");
    if (rows.length <= this.limit) return;
    const more = () => {
      this.limit += MORE_ROWS;
      this.show();
    };
    this.footer.append(`${this.limit} of ${countText(rows.length)} `, button("Show more", more));
  }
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
