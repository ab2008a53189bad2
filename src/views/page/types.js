// The data that page.cpp writes. Only the type checker reads this file.

/** @typedef {Record<string, any>} Row A row of one of the JSON report's arrays. */

/** @typedef {{function: ?string, file: ?string, line: ?number}} Frame */
/**
 * @typedef {Frame & {label: ?string, call: ?string, after: ?string, before: ?string,
 *   stack: Frame[]}} Where
 */

/**
 * An incident or a finding of the JSON, and its cells on the text's first screen. What holds all
 * along has no `start_s` and `end_s`.
 * @typedef {Row & {gain: string, when: string, who: string, why: string, brief_place: string,
 *   lost_s: number, ranks: number[], where: Where, breakdown?: Record<string, number>}} Loss
 */

/**
 * Of the JSON report, what is about the run as a whole, and who the ranks are.
 * @typedef {Row & {ranks: Row[], problems: string[], wall_s: number,
 *   account: Record<string, number>}} RunReport
 */

/**
 * A diff's have `before_s`, and `time_s` is then the time after.
 * @typedef {{frames: string[], time_s: number, before_s?: number, kind?: string}} Stack
 */
/**
 * A sample has an entry in each of the last four. A frame has one in `parents` and `names`, and a
 * name one in `texts` and `kinds`.
 * @typedef {{texts: string[], kinds: string[], parents: number[], names: number[], rows: number[],
 *   frames: number[], times_ms: number[], weights_us: number[]}} Samples
 */
/**
 * Some rows of `report.ranks`, for some seconds.
 * @typedef {{rows: number[], start_s: number, end_s: number}} Excerpt
 */
/** @typedef {{from: number, to: number, count: number, bytes: number}} Pair */

/**
 * @typedef {object} PageData
 * @property {string} folder
 * @property {string} label
 * @property {string} judgement What follows the run's length in the text report's first line.
 * @property {string[]} hang For a job that stands still: where the waiting ends, and then why.
 * @property {RunReport} report
 * @property {Loss[]} losses By gain.
 * @property {boolean} has_mpi
 * @property {{bin_s: number, bins: number, layers: Record<string, string>}} heat
 *   A layer is base64: a byte of percent for each row of `report.ranks` and bin.
 * @property {{ranks: number, block: number, cells: Pair[]}} matrix
 * @property {Row & {vertices: Row[], edges: Row[]}} graph
 * @property {Stack[]} sampled_stacks
 * @property {Samples} samples
 * @property {{end_s: number, median_s: number, longest_s: number}[]} steps
 * @property {Stack[]} stacks
 * @property {Stack[]} region_stacks
 * @property {Row[]} memory Each space on its fullest rank.
 * @property {PageTable[]} tables
 */

/**
 * What comparison_page.cpp writes.
 * @typedef {{headline: string, leads: string[], problems: string[], changed_stacks?: Stack[],
 *   studies?: Row[], tables: PageTable[]}} ComparisonData
 */

/**
 * `numbers` is empty for a column of text. Both lists may end early.
 * @typedef {{heading: string, meaning: string, is_id: boolean, is_share: boolean,
 *   is_bytes: boolean, is_ranks: boolean, texts: string[], numbers: (?number)[]}} ShownColumn
 * @typedef {{section: string, is_whole: boolean, title: string, rows: number, left_out: number,
 *   notes: string[], columns: ShownColumn[]}} PageTable
 */

/** @typedef {(data: PageData, tables: HTMLElement[]) => Child[]} Section Empty to leave it out. */

/**
 * The part of the heat map in view. The ends are excluded.
 * @typedef {{start_s: number, end_s: number, firstRow: number, endRow: number}} View
 */
