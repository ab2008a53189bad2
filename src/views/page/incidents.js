// The list of incidents and findings, and the evidence for the one that is chosen.

/** @param {[string, Child][]} facts */
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  const items = known.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return html("dl", {}, ...items);
}

/** @param {Where} where */
function codeFact(where) {
  const lines = [
    where.label && html("div", {}, "region ", html("code", {}, where.label)),
    where.function && html("div", {}, html("code", {}, where.function)),
    where.file && html("div", {}, html("code", {}, sourceText(where))),
    callsText(where) && html("div", {}, callsText(where)),
  ];
  return lines.some(Boolean) && html("div", {}, ...lines);
}

/** @param {string[]} clauses */
function clauseList(clauses) {
  return clauses.length > 0 && html("ul", {}, ...clauses.map((clause) => html("li", {}, clause)));
}

/** @param {Incident} incident */
function incidentFacts(incident) {
  const causes = Object.entries(incident.breakdown).sort((a, b) => b[1] - a[1]);
  const hosts = incident.hosts.slice(0, 8).join(", ") + (incident.hosts.length > 8 ? ", …" : "");
  return factList([
    ["Evidence", clauseList(incident.clauses)],
    ["Code", codeFact(incident.where)],
    ["Cost", causes.map(([cause, lost]) => `${secondsText(lost)} ${cause}`).join(", ")],
    ["Hosts", incident.hosts.length > 1 && hosts],
    ["Waited", incident.victims.length > 0 && ranksText(incident.victims)],
    ["What to do", incident.advice],
  ]);
}

/** @param {Row} finding */
function findingFacts(finding) {
  return factList([
    ["Evidence", finding.evidence],
    ["Code", codeFact(finding.where)],
    ["What to do", finding.advice],
  ]);
}

class IncidentList {
  /** @param {RunReport} report @param {?HeatMap} map */
  constructor(report, map) {
    this.report = report;
    this.map = map;
    this.evidence = html("div", { id: "evidence", "aria-live": "polite" });
    const lines = [
      ...report.incidents.map((incident, i) => [
        `${i + 1}`,
        secondsText(incident.lost_s),
        incident.cause,
        `${whoText(incident)}, ${whenText(incident)}`,
      ]),
      ...report.findings.map((finding) => [
        "",
        finding.lost_s > 0 ? secondsText(finding.lost_s) : "–",
        finding.kind,
        `${finding.ranks.length > 0 ? `${ranksText(finding.ranks)}, ` : ""}all along`,
      ]),
    ];
    this.buttons = lines.map((cells, i) => {
      const line = button(null, () => this.choose(i));
      return fill(
        line,
        {},
        cells.map((cell) => html("span", {}, cell)),
      );
    });
    this.list = html("div", { id: "incidents" }, ...this.buttons);
    this.element = html("div", { class: "causes" }, this.list, this.evidence);
    if (map) map.onChoose = (i) => this.choose(i);
    this.choose(0);
  }

  /** @param {number} index Among the incidents, and then the findings. */
  choose(index) {
    press(this.buttons, index);
    const { offsetTop } = this.buttons[index];
    const { scrollTop, clientHeight } = this.list;
    this.list.scrollTop = clamp(scrollTop, offsetTop + 40 - clientHeight, offsetTop);
    const incident = this.report.incidents[index];
    this.map?.mark(incident);
    if (!incident) {
      const finding = this.report.findings[index - this.report.incidents.length];
      const title = html("h3", {}, `${capital(finding.kind)}, all along`);
      this.evidence.replaceChildren(title, findingFacts(finding));
      return;
    }
    const title = `${capital(whoText(incident))} ${CAUSE_WORDS[incident.cause] ?? incident.cause}`;
    const zoom = this.map && button("Zoom to it", () => this.map?.zoomTo(incident));
    const head = html("div", { class: "tools" }, html("h3", {}, title), zoom);
    this.evidence.replaceChildren(head, incidentFacts(incident));
  }
}

/** @type {Section} */
function lossSection(data) {
  const { report, heat } = data;
  const map = Object.keys(heat.layers).length > 0 && report.wall_s > 0 ? new HeatMap(data) : null;
  const any = report.incidents.length + report.findings.length > 0;
  return [map?.element, any && new IncidentList(report, map).element];
}
