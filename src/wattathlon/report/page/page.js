// What the other scripts share, and what starts them. Users' text only ever goes into text nodes.

function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function button(label, onclick) {
  return element("button", { type: "button", onclick }, label);
}

function dataOf(holder) {
  return JSON.parse(holder.querySelector("script").textContent);
}

function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  if (target?.matches("details")) target.open = true;
}

const timelines = Array.from(document.querySelectorAll(".timeline"), (holder) => new Timeline(holder));
document.querySelectorAll(".run-table").forEach((holder) => new RunTable(holder));

reveal(location.hash);
addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));

// Paper cannot be unfolded, so all is printed but the long tables of figures.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open], .table, .left-out)")];
  folded.forEach((one) => (one.open = true));
  timelines.forEach((one) => one.draw(PRINT_WIDTH));
});
addEventListener("afterprint", () => {
  folded.forEach((one) => (one.open = false));
  timelines.forEach((one) => one.draw());
});
