// A sortable, searchable table of rows of the JSON report. A key's name tells its unit.

const FIRST_ROWS = 12;
const MORE_ROWS = 200;
/** Numbers that name a thing, and so get no thousands separator. */
const IDENTIFIER = /(^|_)(rank|pid|tid|from|to|device|thread|stream|step|line)$/;

/** @param {string} key */
function columnTitle(key) {
  return key
    .replace(/^bytes_per_s$/, "rate")
    .replace(/_s$/, "")
    .replace(/_bytes$/, "")
    .replace(/[_.]/g, " ");
}

/** @param {string} key @param {any} value @returns {string} */
function cellText(key, value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) {
    if (/ranks|victims|waits_for/.test(key)) return value.length > 0 ? ranksText(value) : "–";
    return value.join(typeof value[0] === "number" ? " × " : " › ");
  }
  if (typeof value === "object") return placeText(value);
  if (typeof value !== "number" || IDENTIFIER.test(key)) return `${value}`;
  if (key.endsWith("bytes_per_s")) return `${bytesText(value)}/s`;
  if (key.endsWith("_s") && !key.endsWith("per_s")) return secondsText(value);
  if (/bytes(_|$)/.test(key)) return value > 0 ? bytesText(value) : "–";
  if (key === "balance") return value.toFixed(2);
  if (/(share|occupancy)$/.test(key)) return percentText(value, 1);
  return Number.isInteger(value) || value > 1000 ? countText(value) : value.toPrecision(4);
}

/**
 * Lifts the fields of inner objects, except places, and drops inner tables.
 * @param {Row} row
 */
function flatRow(row) {
  /** @type {Row} */
  const flat = {};
  for (const [key, value] of Object.entries(row)) {
    if (Array.isArray(value)) {
      if (value.length > 0 && typeof value[0] !== "object") flat[key] = value;
    } else if (value && typeof value === "object" && !("function" in value)) {
      for (const inner of Object.keys(value)) flat[`${key}.${inner}`] = value[inner];
    } else {
      flat[key] = value;
    }
  }
  return flat;
}

/**
 * The keys, of those wanted, for which some row has a value.
 * @param {Row[]} rows
 * @param {string[]} [wanted]
 */
function usefulKeys(rows, wanted) {
  const keys = wanted ?? [...new Set(rows.slice(0, 200).flatMap(Object.keys))];
  /** @param {string} key @param {Row} row */
  const has = (key, row) => Boolean(row[key]) || (row[key] === 0 && IDENTIFIER.test(key));
  return keys.filter((key) => key === "value" || rows.some((row) => has(key, row)));
}

/** @param {Row} row @param {string} key */
function tableCell(row, key) {
  const estimate = row.estimated && key.endsWith("_s") && row[key] !== null ? "~" : "";
  const text = estimate + cellText(key, row[key]);
  const cell = html("td", text.length > 40 ? { title: text } : {}, shorten(text, 90));
  if (key === "share" && row[key] > 0) {
    cell.className = "share";
    cell.style.backgroundSize = `${Math.min(100, 100 * row[key])}% 60%`;
  }
  return cell;
}

class DataTable {
  /** @param {string} title @param {Row[]} rows @param {string[]} [wanted] Keys; by default all. */
  constructor(title, rows, wanted) {
    this.rows = rows.map(flatRow);
    this.keys = usefulKeys(this.rows, wanted);
    this.numeric = this.keys.map((key) => this.rows.some((row) => typeof row[key] === "number"));
    this.limit = FIRST_ROWS;
    this.search = html("input", { type: "search", placeholder: "Search", "aria-label": title });
    this.search.addEventListener("input", () => this.show());
    this.heads = this.keys.map((key, i) =>
      html(
        "th",
        { scope: "col" },
        button(columnTitle(key), () => this.sortBy(i)),
      ),
    );
    this.heads.forEach((head, i) => head.classList.toggle("number", this.numeric[i]));
    this.body = html("tbody");
    this.footer = html("p", { class: "hint" });
    const table = html("table", {}, html("thead", {}, html("tr", {}, ...this.heads)), this.body);
    this.element = html(
      "div",
      { class: "table" },
      html("div", { class: "tools" }, html("h3", {}, title), rows.length > 5 && this.search),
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
    const key = this.keys[column];
    const before = this.heads[column].getAttribute("aria-sort");
    const descending = before ? before === "ascending" : this.numeric[column];
    for (const head of this.heads) head.removeAttribute("aria-sort");
    this.heads[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
    const { compare } = new Intl.Collator("en", { numeric: true });
    /** @type {(a: Row, b: Row) => number} */
    const order = this.numeric[column]
      ? (a, b) => (a[key] ?? -1) - (b[key] ?? -1)
      : (a, b) => compare(cellText(key, a[key]), cellText(key, b[key]));
    this.rows.sort((a, b) => (descending ? order(b, a) : order(a, b)));
    this.show();
  }

  /** The rows that hold every word of the search. */
  matches() {
    const words = this.search.value.toLowerCase().split(" ").filter(Boolean);
    if (words.length === 0) return this.rows;
    const keys = this.keys.filter((key, i) => !this.numeric[i] || IDENTIFIER.test(key));
    return this.rows.filter((row) => {
      const text = keys.map((key) => cellText(key, row[key]).toLowerCase()).join(" ");
      return words.every((word) => text.includes(word));
    });
  }

  show() {
    const rows = this.matches();
    const lines = rows.slice(0, this.limit).map((row) => {
      const cells = this.keys.map((key) => tableCell(row, key));
      cells.forEach((cell, i) => cell.classList.toggle("number", this.numeric[i]));
      return html("tr", {}, ...cells);
    });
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

/**
 * Null if there are no rows.
 * @param {string} title
 * @param {Row[] | undefined} rows
 * @param {string[]} [keys]
 */
function table(title, rows, keys) {
  return rows && rows.length > 0 ? new DataTable(title, rows, keys).element : null;
}
