"use strict";

// The address holds all that the reader chose: the open case, the filters and the order. It is the
// fragment, as the query of a build's artifact is often a signature.
const choices = () => new URLSearchParams(location.hash.slice(1));
const byId = (id) => document.getElementById(id);
const table = byId("table");
const headers = Array.from(table.tHead.rows[0].cells);
const controls = Array.from(byId("filters").querySelectorAll("[name]"));
const dialog = document.querySelector("dialog");
const rows = Array.from(table.tBodies[0].rows, (element, index) => ({
  element,
  index: String(index),
  name: element.cells[1].textContent,
  text: `${element.cells[1].textContent} ${element.dataset.words}`.toLowerCase(),
  results: element.dataset.results.split(" "),
  facets: JSON.parse(element.dataset.facets),
}));
const cases = new Map(
  Array.from(document.querySelectorAll("template"), (template) => [
    decodeURIComponent(template.dataset.case),
    template,
  ]),
);
const COPIED_MS = 2000;
let tableChoices = null;
let opener = null;

function choose(changes, { remember = false } = {}) {
  const next = choices();
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  const fragment = `#${String(next).replaceAll("%2F", "/").replaceAll("%2C", ",")}`;
  history[remember ? "pushState" : "replaceState"]({ opened: remember && "case" in changes }, "", fragment);
  follow();
}

function follow() {
  const chosen = choices();
  const name = chosen.get("case");
  chosen.delete("case");
  // Drawing the table again would take the focus from a link in it.
  if (String(chosen) !== tableChoices) showTable(chosen);
  tableChoices = String(chosen);
  showCase(name);
  thinLabels();
}

function matches(row, { name, value }) {
  if (name === "search") return value.toLowerCase().split(/\s+/).every((word) => row.text.includes(word));
  return name === "result" ? row.results.includes(value) : row.facets[name] === value;
}

function sorted(unsorted, order) {
  const sign = order.startsWith("-") ? -1 : 1;
  const header = headers.find((cell) => cell.dataset.key === order.replace("-", "")) ?? headers[0];
  for (const cell of headers) cell.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const names = new Intl.Collator("en", { numeric: true });
  for (const row of unsorted) row.value = row.element.cells[header.cellIndex].dataset.value;
  return unsorted.sort((a, b) => {
    if (a.value === undefined) return sign * names.compare(a.name, b.name);
    // Rows without a number go last in either direction.
    return isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || 0;
  });
}

function showTable(chosen) {
  for (const control of controls) {
    const value = chosen.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
    if (control.selectedIndex < 0) control.value = "";
  }
  const active = controls.filter((control) => control.value);
  const found = rows.filter((row) => active.every((control) => matches(row, control)));
  const limit = chosen.has("all") ? Infinity : Number(table.dataset.firstRows);
  const shown = sorted(found, chosen.get("sort") ?? "").slice(0, limit).map((row) => row.element);
  for (const element of shown) element.hidden = false;
  table.tBodies[0].replaceChildren(...shown);
  byId("shown").value = `Showing ${shown.length} of ${found.length}`;
  byId("show-all").hidden = shown.length === found.length;
  byId("clear").hidden = !active.length;
  showOnly(new Set(found.map((row) => row.index)));
  // What the reader asked for stands right under the filters.
  const main = document.querySelector("main");
  const place = active.length ? main.firstElementChild : main.lastElementChild;
  if (place !== byId("cases")) main[active.length ? "prepend" : "append"](byId("cases"));
}

// Whatever tells of some cases has their indexes in `data-rows`, and a group goes with its last.
function showOnly(indexes) {
  for (const element of document.querySelectorAll("main [data-rows]")) {
    element.hidden = !element.dataset.rows.split(" ").some((index) => indexes.has(index));
  }
  for (const group of document.querySelectorAll("main [data-group]")) {
    group.hidden = !group.querySelector("[data-rows]:not([hidden])");
  }
}

// Keeps every second label of an axis, or every third, until none touches the next.
function thinLabels() {
  const axes = Array.from(document.querySelectorAll(".ticks"), (axis) => {
    const labels = Array.from(axis.children);
    return { labels, boxes: labels.map((label) => label.getBoundingClientRect()) };
  });
  for (const { labels, boxes } of axes) {
    const touch = (step) =>
      boxes.some((box, at) => at % step === 0 && box.width && boxes[at + step]?.left < box.right + 6);
    let step = 1;
    while (touch(step)) step++;
    labels.forEach((label, at) => label.classList.toggle("crowded", at % step !== 0));
  }
}

function showCase(name) {
  if (name === null) return dialog.close();
  const content = cases.get(name)?.content.cloneNode(true) ?? `This run has no case ${name}.`;
  dialog.querySelector(".case").replaceChildren(content);
  dialog.setAttribute("aria-label", name);
  // A case that a shared link opened has no opener, so any link to it will do.
  opener ??= Array.from(document.querySelectorAll("a[href^='#case=']")).find(
    (link) => caseOf(link) === name && link.checkVisibility(),
  );
  if (!dialog.open) dialog.showModal();
}

const caseOf = (link) => decodeURIComponent(link.hash.slice("#case=".length));

async function copy(button) {
  const command = button.previousElementSibling;
  // Where the browser refuses, the command is at least selected.
  getSelection().selectAllChildren(command);
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
}

const noFilters = () => Object.fromEntries(controls.map((control) => [control.name, ""]));

function followLink(link) {
  if (link.hash.startsWith("#case=")) {
    opener = link;
    return choose({ case: caseOf(link) }, { remember: true });
  }
  // A section that the filters hide cannot be shown.
  if (link.dataset.result || byId(link.hash.slice(1)).hidden) {
    choose({ ...noFilters(), result: link.dataset.result }, { remember: true });
  }
  const section = byId(link.hash.slice(1));
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    followLink(link);
  } else if (event.target.matches(".copy")) {
    copy(event.target);
  } else if (event.target === dialog) {
    dialog.close();
  }
});
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  // Opening it added to the history, so closing it must take that away again.
  if (choices().has("case")) {
    if (history.state?.opened) history.back();
    else choose({ case: "" });
  }
  opener?.focus();
  opener = null;
});
for (const control of controls) {
  control.addEventListener("input", () => choose({ [control.name]: control.value }));
}
for (const header of headers) {
  header.addEventListener("click", () => {
    const now = header.getAttribute("aria-sort");
    // The worst change comes first, as the worst result does.
    const reverse = now ? now === "ascending" : header.dataset.key === "change";
    choose({ sort: `${reverse ? "-" : ""}${header.dataset.key}` });
  });
}
byId("show-all").addEventListener("click", () => choose({ all: "yes" }));
byId("clear").addEventListener("click", () => {
  choose(noFilters());
  controls[0].focus();
});
document.addEventListener("toggle", thinLabels, true);
addEventListener("resize", thinLabels);
addEventListener("hashchange", follow);
follow();
