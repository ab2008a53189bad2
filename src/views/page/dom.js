// Builds elements. Text only ever becomes text nodes, so no name from the program can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * An element of page.html.
 * @param {string} selector
 */
function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {Child} label @param {() => void} act @param {Attributes} attributes */
function button(label, act, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/** @param {Iterable<Element>} buttons @param {number} chosen */
function press(buttons, chosen) {
  [...buttons].forEach((each, i) => each.setAttribute("aria-pressed", `${i === chosen}`));
}

/**
 * Buttons of which one is pressed.
 * @param {string[]} labels
 * @param {(i: number) => void} choose
 */
function choice(labels, choose) {
  const group = html("div", { class: "choice", role: "group" });
  labels.forEach((label, i) => {
    const act = () => {
      press(group.children, i);
      choose(i);
    };
    group.append(button(label, act));
  });
  press(group.children, 0);
  return group;
}

/** @param {string} text */
function hint(text) {
  return html("p", { class: "hint" }, text);
}

/**
 * Whose tip it is, and where the page was scrolled to when it appeared.
 * @type {{owner: ?Element, scrollY: number}}
 */
let shownTip = { owner: null, scrollY: 0 };

/**
 * Shows lines beside a point of the window.
 * @param {Element} owner @param {number} x @param {number} y @param {string[]} lines
 */
function showTip(owner, x, y, lines) {
  const tip = part("#tip");
  tip.replaceChildren(...lines.filter(Boolean).map((line) => html("div", {}, line)));
  tip.hidden = false;
  shownTip = { owner, scrollY };
  const fits = x + 28 + tip.offsetWidth < innerWidth;
  tip.style.left = `${Math.max(0, fits ? x + 14 : x - 14 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.min(y + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

function hideTip() {
  part("#tip").hidden = true;
}

/** @param {Element} owner */
function hideTipOf(owner) {
  if (shownTip.owner === owner) hideTip();
}

/**
 * A finger leaves as soon as it has tapped, so its tip stays until the next tap.
 * @param {PointerEvent} event
 */
function hideTipOfMouse(event) {
  if (event.pointerType !== "touch") hideTip();
}

function startTips() {
  addEventListener("pointerdown", hideTip, true);
  addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
  addEventListener("scroll", ({ target }) => (target !== document || scrollY !== shownTip.scrollY) && hideTip(), true);
}

/**
 * Gives an element a tip under the pointer, on a tap and with the focus.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {string[]} lines
 */
function withTip(element, lines) {
  element.onpointermove = element.onpointerdown = (event) => showTip(element, event.clientX, event.clientY, lines);
  element.onfocus = () => {
    if (element.matches(":active")) return;
    element.scrollIntoView({ block: "nearest", inline: "nearest" });
    const box = element.getBoundingClientRect();
    showTip(element, box.left, box.bottom - 10, lines);
  };
  element.onpointerleave = hideTipOfMouse;
  element.onblur = () => hideTipOf(element);
  return element;
}

/**
 * Makes the elements one stop of the Tab key, within which the arrows move.
 * @param {(HTMLElement | SVGElement)[]} elements
 */
function shareTabStop(elements) {
  elements.forEach((element, i) => {
    element.tabIndex = i === 0 ? 0 : -1;
    element.addEventListener("focus", () => {
      for (const other of elements) other.tabIndex = other === element ? 0 : -1;
    });
    element.onkeydown = (event) => {
      const arrow = ARROWS[event.key];
      if (!arrow) return;
      event.preventDefault();
      elements[clamp(i + arrow[0] + arrow[1], 0, elements.length - 1)].focus();
    };
  });
}

/** @param {string} name Of a colour in page.css. */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * The colour at `level`, from 0 to 1, of a ramp in page.css.
 * @param {string} ramp
 */
function rampOf(ramp) {
  const stops = themeColour(ramp).split(/,\s*/);
  /** @param {number} stop @param {number} at */
  const channel = (stop, at) => parseInt(stops[stop].slice(at, at + 2), 16);
  const shades = Array.from({ length: 64 }, (_, shade) => {
    const position = (shade / 63) * (stops.length - 1);
    const stop = Math.min(Math.floor(position), stops.length - 2);
    const mixed = [1, 3, 5].map(
      (at) => channel(stop, at) + (position - stop) * (channel(stop + 1, at) - channel(stop, at)),
    );
    return `rgb(${mixed.map(Math.round).join()})`;
  });
  return (/** @type {number} */ level) => shades[Math.round(63 * clamp(level, 0, 1))];
}

/** @param {string} low @param {string} ramp @param {string} high */
function legend(low, ramp, high) {
  const style = `background: linear-gradient(to right, var(--${ramp}))`;
  return html("span", { class: "legend" }, low, html("i", { style }), high);
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * Calls `paint` whenever the canvas's size or the theme changes.
 * @param {HTMLCanvasElement} canvas
 * @param {() => void} paint
 */
function keepPainted(canvas, paint) {
  new ResizeObserver(paint).observe(canvas);
  addEventListener("theme", paint);
}

/**
 * Clears a canvas and returns a pen that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
function freshPen(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * The step of each arrow key.
 * @type {Record<string, [number, number] | undefined>}
 */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * A bar of parts, with their names below.
 * @param {[string, number, string][]} parts Name, size, class.
 */
function splitBar(parts) {
  const shown = parts.filter(([, size]) => size > 0);
  const total = shown.reduce((sum, [, size]) => sum + size, 0);
  const pieces = shown.map(([name, size, kind]) =>
    withTip(html("i", { class: kind, style: `flex: ${size / total}` }), [name]),
  );
  const names = shown.map(([name, , kind]) => html("span", {}, html("i", { class: kind }), name));
  return html(
    "div",
    { class: "split" },
    html("div", { class: "bar" }, ...pieces),
    html("div", { class: "names" }, ...names),
  );
}
