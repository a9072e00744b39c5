// The table of runs. Only one page of rows is ever in the document, so that any number of runs stays quick.

const PAGE_ROWS = 25;
const COLLATOR = new Intl.Collator("en", { numeric: true });

// Give each of a column's texts its place in order, or NaN where it has no value.
function ranksOf({ texts, isNumber }) {
  if (isNumber) return texts.map((text) => parseFloat(text.replaceAll(",", "")));
  const places = new Map([...texts].sort(COLLATOR.compare).map((text, place) => [text, place]));
  return texts.map((text) => (text ? places.get(text) : NaN));
}

class RunTable {
  constructor(holder) {
    this.columns = dataOf(holder);
    this.order = [...this.columns[0].codes.keys()];
    this.search = element("input", { type: "search", placeholder: "Filter by words", ariaLabel: "Filter by words" });
    this.choices = new Map(this.columns.filter((one) => one.isChoice).map((one) => [one, this.menu(one)]));
    this.columns = this.columns.filter((one) => one.texts.some(Boolean));
    this.heads = this.columns.map((one) =>
      element("th", { className: one.isNumber ? "n" : "" }, button(one.heading, () => this.sort(one))),
    );
    this.body = element("tbody");
    this.count = element("output");
    this.back = button("Previous", () => this.show(this.first - PAGE_ROWS));
    this.on = button("Next", () => this.show(this.first + PAGE_ROWS));
    const head = element("thead", {}, element("tr", {}, ...this.heads));
    holder.append(
      element("div", { className: "controls", oninput: () => this.filter() }, this.search, ...this.choices.values()),
      element("div", { className: "scroll" }, element("table", {}, head, this.body)),
      element("div", { className: "controls" }, this.back, this.on, this.count),
    );
    for (const link of document.querySelectorAll("a[data-choice]")) link.onclick = () => this.choose(link.dataset);
    this.filter();
  }

  menu({ heading, texts }) {
    const options = texts.map((text, code) => new Option(text, code)).sort((a, b) => COLLATOR.compare(a.text, b.text));
    return element("select", { ariaLabel: heading }, new Option(`Any ${heading.toLowerCase()}`, ""), ...options);
  }

  choose({ column, choice }) {
    this.search.value = "";
    for (const [one, menu] of this.choices) menu.value = one.heading === column ? one.texts.indexOf(choice) : "";
    this.filter();
  }

  sort(column) {
    const head = this.heads[this.columns.indexOf(column)];
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    this.heads.forEach((one) => one.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = [...this.columns.filter((one) => column.within.includes(one.heading)), column].map((one) => {
      const ranks = ranksOf(one);
      return one.codes.map((code) => ranks[code] * (one === column ? sign : 1));
    });
    const lacking = keys.at(-1).map(Number.isNaN);
    this.order.sort((a, b) => keys.reduce((found, key) => found || key[a] - key[b] || 0, lacking[a] - lacking[b]));
    this.filter();
  }

  filter() {
    const chosen = [...this.choices].filter(([, menu]) => menu.value !== "").map(([one, menu]) => [one, +menu.value]);
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const hits = words.map((word) => this.columns.map((one) => one.texts.map((t) => t.toLowerCase().includes(word))));
    this.rows = this.order.filter(
      (row) =>
        chosen.every(([one, code]) => one.codes[row] === code) &&
        hits.every((byColumn) => byColumn.some((hit, place) => hit[this.columns[place].codes[row]])),
    );
    this.show(0);
  }

  show(first) {
    const rows = this.rows.slice(first, first + PAGE_ROWS);
    const cell = ({ texts, codes, isNumber, heading }, row) => {
      const text = texts[codes[row]];
      return element("td", { className: isNumber ? "n" : heading === "Verdict" ? text : "", title: text }, text);
    };
    this.body.replaceChildren(...rows.map((row) => element("tr", {}, ...this.columns.map((one) => cell(one, row)))));
    const [from, to, found, all] = [first + 1, first + rows.length, this.rows.length, this.order.length].map((number) =>
      number.toLocaleString("en"),
    );
    const filtered = found === all ? "" : `, filtered from ${all}`;
    this.count.value = rows.length ? `Runs ${from} to ${to} of ${found}${filtered}` : `None of ${all} matches`;
    this.first = first;
    this.back.disabled = first === 0;
    this.on.disabled = first + rows.length >= this.rows.length;
  }
}
