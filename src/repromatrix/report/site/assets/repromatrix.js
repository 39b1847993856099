// The picker and the filters. Their state lives in the address; the results are read from the table itself.
"use strict";

const MOST_LISTED = 50;
const form = document.getElementById("controls");
const grid = document.getElementById("grid");
const answer = document.getElementById("answer");
const stacks = JSON.parse(document.getElementById("stacks")?.textContent ?? "[]");
const selects = [...document.querySelectorAll("#controls select")];

const is = (cell, ...states) => states.some((state) => cell.classList.contains(state));
const fails = (cell) => is(cell, "new", "known");
const FILTERS = {
  failures: (cells) => cells.some((cell) => is(cell, "new", "known", "error")),
  differences: (cells) => cells.some(fails) && cells.some((cell) => is(cell, "pass", "no-gpu")),
  changes: (cells) => cells.some((cell) => is(cell, "changed")),
};

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // strings become text, never markup
  return made;
}

function link(cell, text) {
  return Object.assign(element("a", text), { href: cell.querySelector("a").getAttribute("href") });
}

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const cellsOf = (row, columns) => columns.map((column) => row.cells[column + 1]);
const numbers = (text) => (text.match(/\d+/g) ?? []).map(Number);

// 535 stands for 535.104.05, but 2.1 does not stand for 2.10.
const meets = (observed = "", picked) => observed === picked || observed.startsWith(`${picked}.`);

// One for each axis that differs, and a little more the further apart its versions are.
function distance(one, other) {
  let total = 0;
  for (const [axis, value] of Object.entries(one)) {
    if (["name", "cell", "stack"].includes(axis) || value === other[axis]) continue;
    const [mine, theirs] = [numbers(value), numbers(other[axis] ?? "")];
    const place = mine.findIndex((number, at) => number !== theirs[at]);
    const gap = Math.abs(mine[place] - theirs[place]) / 100 ** place || Infinity;
    total += 1 + (1 - 1 / (1 + gap)) / 100;
  }
  return total;
}

function nearest(axes, columns) {
  const distances = columns.map((column) => distance(axes, stacks[column].axes));
  return columns[distances.indexOf(distances.reduce((least, next) => Math.min(least, next), Infinity))];
}

function failure(row, columns) {
  const failing = columns.filter((column) => fails(row.cells[column + 1]));
  const measured = cellsOf(row, columns).filter((cell) => fails(cell) || is(cell, "pass"));
  const nearestIn = (state) =>
    nearest(stacks[failing[0]].axes, [...stacks.keys()].filter((column) => is(row.cells[column + 1], state)));
  const way = nearestIn("pass") ?? nearestIn("no-gpu");
  const caveat = way !== undefined && is(row.cells[way + 1], "no-gpu") ? ", though without opening the GPU." : ".";
  return element(
    "li",
    link(row.cells[failing[0] + 1], row.dataset.repro),
    columns.length > 1 ? ` fails on ${failing.length} of ${measured.length}. ` : " fails. ",
    ...(way === undefined
      ? ["It passes on no stack that was tested."]
      : ["Nearest stack that passes: ", link(row.cells[way + 1], stacks[way].heading), caveat]),
  );
}

// One stack on which all of several failing repros pass.
function wayOut(failing, columns) {
  if (failing.length < 2) return "";
  const start = columns.find((column) => fails(failing[0].cells[column + 1]));
  const clean = [...stacks.keys()].filter((column) => failing.every((row) => is(row.cells[column + 1], "pass")));
  const way = nearest(stacks[start].axes, clean);
  return way === undefined ? "" : ` Nearest stack on which all that fail pass: ${stacks[way].heading}.`;
}

function showAnswer(picked, columns) {
  answer.hidden = picked.length === 0;
  if (answer.hidden) return;
  const rows = [...grid.querySelectorAll("tr[data-repro]")];
  const failing = rows.filter((row) => cellsOf(row, columns).some(fails));
  const untested = rows.filter((row) => !cellsOf(row, columns).some((cell) => fails(cell) || is(cell, "pass")));
  if (untested.length === rows.length) {
    const why = columns.length ? "No repro gave evidence about such a stack." : "No such stack was run.";
    answer.replaceChildren(element("h2", "Not tested"), element("p", `${why} Nothing is inferred from its neighbours.`));
    return;
  }
  const passing = rows.length - failing.length - untested.length;
  const verdict = `${count(failing.length, "repro")} ${failing.length === 1 ? "fails" : "fail"} there`;
  const tally = `${count(passing, "repro")} passed, ${untested.length} not tested`;
  const listed = failing.slice(0, MOST_LISTED).map((row) => failure(row, columns));
  if (failing.length > MOST_LISTED) listed.push(element("li", `And ${failing.length - MOST_LISTED} more, in the table.`));
  answer.replaceChildren(
    element("h2", failing.length ? verdict : "Nothing that was tested fails there"),
    element("p", `On ${count(columns.length, "matching stack")}: ${tally}.`, wayOut(failing, columns)),
    listed.length ? element("ul", ...listed) : "",
  );
}

function showColumns(columns) {
  const shown = new Set(columns);
  for (const row of grid.rows) {
    let start = 0;
    for (const cell of [...row.cells].slice(1)) {
      const span = (cell.fullSpan ??= Number(cell.getAttribute("colspan") ?? 1));
      let visible = 0;
      for (let column = start; column < start + span; column++) visible += shown.has(column);
      if (cell.hidden !== !visible) cell.hidden = !visible;
      if (span > 1 && visible) cell.colSpan = visible;
      start += span;
    }
  }
  grid.classList.toggle("dense", columns.length > Number(grid.dataset.roomy));
}

function showRows(columns, only, words) {
  for (const body of grid.tBodies) {
    const rows = [...body.querySelectorAll("tr[data-repro]")];
    for (const row of rows) {
      const named = row.dataset.repro.toLowerCase().includes(words);
      row.hidden = !(named && only.every((filter) => FILTERS[filter](cellsOf(row, columns))));
    }
    body.hidden = rows.every((row) => row.hidden);
    const group = body.querySelector("details");
    if (group && (only.length || words || group.openedByFilter)) {
      group.open = group.openedByFilter = Boolean(only.length || words);
    }
  }
  document.getElementById("nothing").hidden = [...grid.tBodies].some((body) => !body.hidden);
}

function show() {
  const values = new FormData(form);
  const picked = selects.filter((select) => select.value);
  const columns = [...stacks.keys()].filter((column) =>
    picked.every((select) => meets(stacks[column].axes[select.dataset.axis], select.value)),
  );
  showAnswer(picked, columns);
  document.querySelector(".frame").hidden = document.getElementById("key").hidden = columns.length === 0;
  showColumns(columns);
  showRows(columns, values.getAll("only"), values.get("q").trim().toLowerCase());
}

function readAddress() {
  const values = new URLSearchParams(location.search);
  for (const select of selects) {
    const value = values.get(select.name) ?? "";
    if (![...select.options].some((option) => option.value === value)) select.add(new Option(value));
    select.value = value;
  }
  for (const box of form.elements.only) box.checked = values.getAll("only").includes(box.value);
  form.elements.q.value = values.get("q") ?? "";
  return values.size > 0;
}

function writeAddress() {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  history.replaceState(null, "", location.pathname + (query && `?${query}`) + location.hash);
}

if (form) {
  form.hidden = false;
  if (readAddress()) show();
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    writeAddress();
    show();
  });
  // A roll-up opens its cases. Once they are open, or without this script, it leads to the worst of them.
  grid.addEventListener("click", (event) => {
    const group = event.target.closest("tr.file td")?.parentElement.querySelector("details");
    if (group && !group.open && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      group.open = true;
    }
  });
}
