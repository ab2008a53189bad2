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
 * @property {string} evidence
 * @property {string} advice
 */

/**
 * The JSON report; docs/json.md describes all of it.
 * @typedef {Row & {incidents: Incident[], findings: Row[], ranks: Row[], sources: Row[],
 *   problems: string[], notes: string[], wall_s: number, undisturbed_s: number}} RunReport
 */

/** @typedef {{frames: string[], time_s: number, kind: "" | "call" | "sampled"}} Stack */
/** @typedef {{from: number, to: number, count: number, bytes: number}} Pair */

/**
 * @typedef {object} PageData
 * @property {string} folder
 * @property {string} judgement What follows the run's length in the text report's first line.
 * @property {RunReport} report
 * @property {string[]} left_out What of the report was too long for the page, in words.
 * @property {{bin_s: number, bins: number, layers: Record<string, string>}} heat
 *   A layer is base64: a byte of percent for each row of `report.ranks` and bin.
 * @property {{ranks: number, block: number, cells: Pair[]}} matrix
 * @property {Row & {vertices: Row[], arcs: Row[]}} graph
 * @property {Row[]} call_totals
 * @property {Stack[]} stacks
 */

/**
 * The part of the heat map in view. The ends are excluded.
 * @typedef {{start_s: number, end_s: number, firstRow: number, endRow: number}} View
 */
