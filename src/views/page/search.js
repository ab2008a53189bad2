// Which rows of a table answer a search.

/**
 * A number is found only as a whole: 1 is not 13, but it is one of the ranks "0-3".
 * @param {ShownColumn} column @param {number} row @param {string} word
 */
function cellHolds({ texts, is_ranks }, row, word) {
  const text = texts[row].toLowerCase();
  if (!/^\d+$/.test(word)) return text.includes(word);
  if (!is_ranks) return text.split(/[^\w.-]+|\.(?!\d)/).includes(word);
  return text.split(",").some((range) => {
    const ends = range.split("-").map((end) => parseInt(end));
    return ends[0] <= Number(word) && Number(word) <= ends[ends.length - 1];
  });
}

/**
 * A row must hold every word. A heading before a number, as in "rank 6", says where to look.
 * @param {ShownColumn[]} columns @param {string} search
 * @returns {(row: number) => boolean}
 */
function rowFilter(columns, search) {
  const words = search.toLowerCase().split(" ").filter(Boolean);
  const searched = columns.filter(({ numbers, is_id }) => is_id || numbers.length === 0);
  /** @type {[ShownColumn[], string][]} */
  const wanted = [];
  for (let i = 0; i < words.length; ++i) {
    const names = [words[i], `${words[i]}s`];
    const named = searched.filter(({ heading }) => heading.split(/[ _]/).some((word) => names.includes(word)));
    const is_heading = named.length > 0 && /^\d+$/.test(words[i + 1] ?? "");
    wanted.push(is_heading ? [named, words[++i]] : [searched, words[i]]);
  }
  return (row) => wanted.every(([within, word]) => within.some((each) => cellHolds(each, row, word)));
}
