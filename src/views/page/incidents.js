// Incidents and findings as one list, and the evidence for the one that is chosen.

const MOST_FRAMES_SHOWN = 8;

/** @param {[string, Child][]} facts */
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  const items = known.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return html("dl", {}, ...items);
}

/** @param {Child[]} lines */
function lineList(lines) {
  const items = lines.filter(Boolean).map((line) => html("li", {}, line));
  return items.length > 0 && html("ul", {}, ...items);
}

/** @param {Frame} frame */
function frameLine({ function: name, file, line }) {
  const source = file && ` ${file}${line ? `:${line}` : ""}`;
  return (name || source) && html("span", {}, html("code", {}, shorten(name ?? "", 90)), source);
}

/** @param {Where} where */
function callsText({ call, after, before }) {
  if (call) return `in ${call}`;
  return after && (before ? `between ${after} and ${before}` : `after ${after}`);
}

/** @param {Loss} loss */
function lossFacts(loss) {
  const { where, hosts = [], victims = [] } = loss;
  const causes = Object.entries(loss.breakdown ?? {}).sort((a, b) => b[1] - a[1]);
  const region = where.label && html("span", {}, "region ", html("code", {}, where.label));
  const more = where.stack.length - MOST_FRAMES_SHOWN;
  const frames = where.stack.slice(0, MOST_FRAMES_SHOWN).map(frameLine);
  const bound = loss.at_most_s > 1.05 * loss.lost_s && secondsText(loss.at_most_s);
  return factList([
    ["Evidence", lineList(loss.clauses ?? [loss.evidence])],
    ["What to do", loss.advice],
    ["Gain", bound && `${loss.gain}; ${bound} if this code took no time at all`],
    ["By cause", causes.length > 1 && causes.map(([why, s]) => `${why} ${secondsText(s)}`).join(", ")],
    ["Code", lineList([region, frameLine(where), callsText(where)])],
    ["Stack", frames.length > 1 && lineList([...frames, more > 0 && `and ${more} more`])],
    ["Hosts", hosts.length > 1 && hosts.slice(0, 8).join(", ") + (hosts.length > 8 ? ", …" : "")],
    ["Waited", victims.length > 0 && ranksText(victims)],
  ]);
}

class LossList {
  /** @param {Loss[]} losses @param {?HeatMap} map */
  constructor(losses, map) {
    this.losses = losses;
    this.map = map;
    this.evidence = html("div", { id: "evidence", "aria-live": "polite" });
    this.buttons = losses.map(({ gain, why, who, when }, i) => {
      const texts = [`${i + 1}`, gain, why, who ? `${who}, ${when}` : when];
      const cells = texts.map((text) => html("span", {}, text));
      return fill(button(null, () => this.reveal(i)), {}, cells);
    });
    this.list = html("div", { id: "incidents" }, ...this.buttons);
    this.element = html("div", { class: "causes" }, this.list, this.evidence);
    if (map) map.onChoose = (i) => this.reveal(i);
    this.choose(0);
  }

  /** @param {number} index */
  reveal(index) {
    this.choose(index);
    this.map?.reveal(this.losses[index]);
  }

  /** @param {number} index */
  choose(index) {
    press(this.buttons, index);
    const { offsetTop } = this.buttons[index];
    const { scrollTop, clientHeight } = this.list;
    this.list.scrollTop = clamp(scrollTop, offsetTop + 40 - clientHeight, offsetTop);
    const loss = this.losses[index];
    this.map?.mark(loss);
    const zoom = this.map && button("Zoom to it", () => this.map?.zoomTo(loss));
    const head = html("div", { class: "tools" }, html("h3", {}, capital(lossText(loss))), zoom);
    this.evidence.replaceChildren(head, lossFacts(loss));
  }
}

/** @type {Section} */
function lossSection(data) {
  const { report, heat, losses } = data;
  const map = Object.keys(heat.layers).length > 0 && report.wall_s > 0 ? new HeatMap(data) : null;
  return [map?.element, losses.length > 0 && new LossList(losses, map).element];
}
