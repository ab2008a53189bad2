// The data that page.cpp writes. Only the type checker reads this file.

/** @typedef {Record<string, any>} Row A row of one of the JSON report's arrays. */

/**
 * @typedef {object} Where
 * @property {?string} function
 * @property {?string} file
 * @property {?number} line
 * @property {?string} [label]
 * @property {?string} [call]
 * @property {?string} [after]
 * @property {?string} [before]
 */

/**
 * @typedef {object} Incident
 * @property {number} start_s
 * @property {number} end_s
 * @property {number} lost_s
 * @property {number} step
 * @property {number[]} ranks
 * @property {number[]} victims
 * @property {string[]} hosts
 * @property {string[]} lanes
 * @property {boolean} whole_hosts
 * @property {string} cause
 * @property {Record<string, number>} breakdown
 * @property {Where} where
 * @property {string} brief_place
 * @property {string[]} clauses
 * @property {string} advice
 */

/**
 * Of the JSON report, what is about the run as a whole, and who the ranks are.
 * @typedef {Row & {incidents: Incident[], findings: Row[], ranks: Row[],
 *   problems: string[], wall_s: number, undisturbed_s: number}} RunReport
 */

/** @typedef {{frames: string[], time_s: number, kind: "" | "call" | "state"}} Stack */
/** @typedef {{from: number, to: number, count: number, bytes: number}} Pair */

/**
 * @typedef {object} PageData
 * @property {string} folder
 * @property {string} judgement What follows the run's length in the text report's first line.
 * @property {RunReport} report
 * @property {boolean} has_mpi
 * @property {{bin_s: number, bins: number, layers: Record<string, string>}} heat
 *   A layer is base64: a byte of percent for each row of `report.ranks` and bin.
 * @property {{ranks: number, block: number, cells: Pair[]}} matrix
 * @property {Row & {vertices: Row[], edges: Row[]}} graph
 * @property {Stack[]} sampled_stacks
 * @property {Stack[]} stacks
 * @property {Stack[]} region_stacks
 * @property {Row[]} memory Each space on its fullest rank.
 * @property {PageTable[]} tables
 */

/**
 * `numbers` is empty for a column of text. Both lists may end early.
 * @typedef {{heading: string, meaning: string, is_id: boolean, is_share: boolean,
 *   texts: string[], numbers: (?number)[]}} ShownColumn
 * @typedef {{section: string, is_whole: boolean, title: string, rows: number, left_out: number,
 *   notes: string[], columns: ShownColumn[]}} PageTable
 */

/** @typedef {(data: PageData, tables: HTMLElement[]) => Child[]} Section Empty to leave it out. */

/**
 * The part of the heat map in view. The ends are excluded.
 * @typedef {{start_s: number, end_s: number, firstRow: number, endRow: number}} View
 */
