// Power against time: a line of each bin's mean, in a band from its lowest to its highest power.

const PRINT_WIDTH = 680;
const [LEFT, RIGHT, TITLE, PANEL, AXIS] = [52, 14, 24, 96, 36];
const LEAST_DRAG = 6;
const HINT = "Drag to zoom. Point or tap for values. The line is the mean, and the band runs from lowest to highest.";
const phaseColours = new Map();

function phaseColour(name) {
  if (!phaseColours.has(name)) phaseColours.set(name, `hsl(${(200 + 137.5 * phaseColours.size) % 360} 70% 90%)`);
  return phaseColours.get(name);
}

function ticks(low, high, about) {
  const rough = (high - low) / about;
  const step = [1, 2, 5, 10].map((one) => one * 10 ** Math.floor(Math.log10(rough))).find((one) => one >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step + 0);
}

function written(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: 8 });
}

class Timeline {
  constructor(holder) {
    Object.assign(this, dataOf(holder));
    this.whole = this.window = [this.edges[0], this.edges.at(-1)];
    this.readout = element("output", {}, HINT);
    const names = new Set([...this.phases, ...this.overlays].map(([name]) => name));
    const key = (name) => element("span", {}, element("i", { style: `background: ${phaseColour(name)}` }), name);
    const moves = { "Zoom in": [0.25, 0.75], "Zoom out": [-0.5, 1.5], "←": [-0.5, 0.5], "→": [0.5, 1.5] };
    const buttons = Object.entries(moves).map(([label, shares]) => button(label, () => this.zoom(...shares)));
    holder.insertAdjacentHTML("beforeend", '<svg role="img" aria-label="Power against time"></svg>');
    this.svg = holder.lastChild;
    holder.prepend(element("div", { className: "controls" }, ...buttons, button("All", () => this.show(this.whole))));
    holder.append(element("div", { className: "legend" }, ...Array.from(names, key)), this.readout);
    this.listen();
    // A folded timeline has no width, so it is first drawn when it is opened.
    new ResizeObserver(() => this.svg.clientWidth === this.width || requestAnimationFrame(() => this.draw())).observe(holder);
  }

  listen() {
    const shareAt = (event) => {
      const box = this.svg.getBoundingClientRect();
      const x = ((event.clientX - box.left) * this.width) / box.width;
      return Math.min(Math.max((x - LEFT) / (this.width - LEFT - RIGHT), 0), 1);
    };
    let from = null;
    this.svg.onpointerdown = (event) => {
      this.svg.setPointerCapture(event.pointerId);
      this.point((from = shareAt(event)), from);
    };
    this.svg.onpointermove = (event) => this.point(shareAt(event), from ?? shareAt(event));
    this.svg.onpointerup = (event) => {
      const shares = [from ?? shareAt(event), shareAt(event)].sort((a, b) => a - b);
      from = null;
      if ((shares[1] - shares[0]) * this.width > LEAST_DRAG) this.zoom(...shares);
    };
    this.svg.onpointercancel = () => (from = null);
    this.svg.ondblclick = () => this.show(this.whole);
  }

  timeAt(share) {
    return this.window[0] + share * (this.window[1] - this.window[0]);
  }

  x(time) {
    const share = (time - this.window[0]) / (this.window[1] - this.window[0]);
    return LEFT + Math.min(Math.max(share, 0), 1) * (this.width - LEFT - RIGHT);
  }

  binAt(time) {
    return Math.min(Math.max(this.edges.findLastIndex((edge) => edge <= time), 0), this.edges.length - 2);
  }

  zoom(...shares) {
    const [from, to] = shares.map((share) => this.timeAt(share));
    const [start, end] = this.whole;
    const length = Math.min(Math.max(to - from, (2 * (end - start)) / this.edges.length), end - start);
    const first = Math.min(Math.max((from + to - length) / 2, start), end - length);
    this.show([first, first + length]);
  }

  show(times) {
    this.window = times;
    this.draw();
  }

  point(share, from) {
    const bin = this.binAt(this.timeAt(share));
    const times = share === from ? this.edges.slice(bin, bin + 2) : [this.timeAt(from), this.timeAt(share)];
    const [left, right] = times.map((time) => this.x(time)).sort((a, b) => a - b);
    this.mark.setAttribute("x", left);
    this.mark.setAttribute("width", Math.max(right - left, 0.5));
    const names = [...this.phases, ...this.overlays].filter(([, a, b]) => a <= bin && bin < b).map(([name]) => name);
    const values = this.panels.map(({ subsystem, mean, least, peak }) => {
      if (mean[bin] === null) return `${subsystem}: no data`;
      const range = least[bin] === peak[bin] ? "" : ` (${written(least[bin])} to ${written(peak[bin])})`;
      return `${subsystem}: ${written(mean[bin])} W${range}`;
    });
    const when = [`${written(this.edges[bin])} to ${written(this.edges[bin + 1])} s`, ...names].join(", ");
    this.readout.value = [when, ...values].join(" · ");
  }

  add(name, attributes, text = "") {
    const made = this.svg.appendChild(document.createElementNS(this.svg.namespaceURI, name));
    for (const pair of Object.entries(attributes)) made.setAttribute(...pair);
    made.textContent = text;
    return made;
  }

  draw(width = this.svg.clientWidth) {
    if (!width) return;
    this.width = width;
    const bottom = this.panels.length * (TITLE + PANEL);
    this.svg.replaceChildren();
    this.svg.setAttribute("viewBox", `0 0 ${width} ${bottom + AXIS}`);
    this.panels.forEach((panel, index) => this.drawPanel(panel, index * (TITLE + PANEL) + TITLE));
    this.shade(this.overlays, { y: TITLE, height: 6, stroke: "#222", "stroke-width": 0.5 });
    for (const time of ticks(...this.window, width / 110)) {
      this.add("text", { class: "time", x: this.x(time), y: bottom + 15, "text-anchor": "middle" }, written(time));
    }
    this.add("text", { x: (LEFT + width) / 2, y: bottom + 31, "text-anchor": "middle" }, "Time (s)");
    this.mark = this.add("rect", { class: "mark", y: TITLE, height: bottom - TITLE, width: 0 });
  }

  shade(stretches, attributes) {
    for (const [name, first, after] of stretches) {
      const [x, right] = [this.x(this.edges[first]), this.x(this.edges[after])];
      if (right > x) this.add("rect", { x, width: right - x, fill: phaseColour(name), ...attributes });
    }
  }

  drawPanel({ subsystem, basis, mean, least, peak }, top) {
    const [first, last] = this.window.map((time) => this.binAt(time));
    const low = Math.min(0, ...least.slice(first, last + 1));
    const high = 1.1 * Math.max(1e-3, ...peak.slice(first, last + 1));
    const y = (watts) => (top + (PANEL * (high - watts)) / (high - low)).toFixed(1);
    this.shade(this.phases, { y: top, height: PANEL });
    this.add("text", { x: LEFT, y: top - 5 }, `Power (W) of ${subsystem}, ${basis}`);
    for (const watts of ticks(low, high, 4)) {
      this.add("line", { class: "grid", x1: LEFT, x2: this.width - RIGHT, y1: y(watts), y2: y(watts) });
      this.add("text", { x: LEFT - 4, y: y(watts), dy: 4, "text-anchor": "end" }, written(watts));
    }
    // The line breaks at a gap. The band has an outline, so a peak that is narrower than a pixel still shows.
    const pieces = [[]];
    for (let bin = first; bin <= last; bin++) mean[bin] === null ? pieces.push([]) : pieces.at(-1).push(bin);
    const steps = (bins, watts) =>
      bins.flatMap((bin) => [bin, bin + 1].map((edge) => `${this.x(this.edges[edge]).toFixed(1)},${y(watts[bin])}`));
    const known = pieces.filter((bins) => bins.length);
    const band = known.map((bins) => `M${[...steps(bins, peak), ...steps(bins, least).reverse()].join(" ")}Z`);
    const line = known.map((bins) => `M${steps(bins, mean).join(" ")}`);
    const style = basis === "measured" ? "mean" : "mean dashed";
    this.add("path", { class: "band", "data-subsystem": subsystem, d: band.join("") });
    this.add("path", { class: style, "data-subsystem": subsystem, d: line.join("") });
  }
}
