// The picker and the filters. Their state lives in the address; the results are read from the table itself.
// A "column" is an index into `stacks`.
"use strict";

const MOST_LISTED = 50;
const NOT_AXES = ["name", "cell", "stack"]; // rows of a heading that only tell stacks apart

const form = document.getElementById("controls");
const grid = document.getElementById("grid");
const answer = document.getElementById("answer");
const selects = [...document.querySelectorAll("#controls select")];
const stacks = JSON.parse(document.getElementById("stacks")?.textContent ?? "[]");
const allColumns = [...stacks.keys()];

// Reading the table.

const cellAt = (row, column) => row.cells[column + 1]; // the first cell holds the repro's name
const cellsAt = (row, columns) => columns.map((column) => cellAt(row, column));
const reproRows = (parent) => [...parent.querySelectorAll("tr[data-repro]")];
// In a large suite, one row may stand for several cases of a file that have the same results.
const reprosIn = (rows) => rows.reduce((total, row) => total + Number(row.dataset.count ?? 1), 0);

const is = (cell, ...states) => states.some((state) => cell.classList.contains(state));
const fails = (cell) => is(cell, "new", "known");
const isEvidence = (cell) => fails(cell) || is(cell, "pass");

const FILTERS = {
  failures: (cells) => cells.some((cell) => is(cell, "new", "known", "error")),
  differences: (cells) => cells.some(fails) && cells.some((cell) => is(cell, "pass", "no-gpu")),
  changes: (cells) => cells.some((cell) => is(cell, "changed")),
};

// Comparing stacks.

// 535 stands for 535.104.05, but 2.1 does not stand for 2.10.
function meets(observed = "", picked) {
  return observed === picked || observed.startsWith(`${picked}.`);
}

function numbersIn(text) {
  const digits = text.match(/\d+/g) ?? [];
  return digits.map(Number);
}

// From 0 to 1. A difference in an earlier number counts for more, and values that are not versions are furthest apart.
function versionDistance(value, otherValue) {
  const numbers = numbersIn(value);
  const otherNumbers = numbersIn(otherValue);
  const place = numbers.findIndex((number, index) => number !== otherNumbers[index]);
  if (place === -1 || place >= otherNumbers.length) return 1;
  const gap = Math.abs(numbers[place] - otherNumbers[place]) / 100 ** place;
  return 1 - 1 / (1 + gap);
}

// One for each axis that differs, and a little more the further apart its versions are.
function distance(axes, otherAxes) {
  let total = 0;
  for (const [axis, value] of Object.entries(axes)) {
    if (NOT_AXES.includes(axis) || value === otherAxes[axis]) continue;
    total += 1 + versionDistance(value, otherAxes[axis] ?? "") / 100;
  }
  return total;
}

// Return the candidate that is most like the column, or undefined if there are none.
function nearest(column, candidates) {
  let best;
  let bestDistance = Infinity;
  for (const candidate of candidates) {
    const candidateDistance = distance(stacks[column].axes, stacks[candidate].axes);
    if (candidateDistance < bestDistance) {
      best = candidate;
      bestDistance = candidateDistance;
    }
  }
  return best;
}

// The answer for the reader's stack.

function count(number, noun) {
  return number === 1 ? `1 ${noun}` : `${number} ${noun}s`;
}

function element(tag, ...children) {
  const parent = document.createElement(tag);
  parent.append(...children); // strings become text, never markup
  return parent;
}

// Return a link to what a cell of the table opens.
function link(cell, text) {
  const anchor = element("a", text);
  anchor.href = cell.querySelector("a").getAttribute("href");
  return anchor;
}

// Return the pieces of a sentence on where a repro that fails in this column passes.
function whereItPasses(row, column) {
  const columnsIn = (state) => allColumns.filter((candidate) => is(cellAt(row, candidate), state));
  const passing = nearest(column, columnsIn("pass")) ?? nearest(column, columnsIn("no-gpu"));
  if (passing === undefined) return ["It passes on no stack that was tested."];
  const cell = cellAt(row, passing);
  const ending = is(cell, "no-gpu") ? ", though without opening the GPU." : ".";
  return ["Nearest stack that passes: ", link(cell, stacks[passing].heading), ending];
}

function failureItem(row, columns) {
  const failing = columns.filter((column) => fails(cellAt(row, column)));
  const measured = cellsAt(row, columns).filter(isEvidence);
  const name = link(cellAt(row, failing[0]), row.dataset.repro);
  const extent = columns.length > 1 ? ` fails on ${failing.length} of ${measured.length}. ` : " fails. ";
  return element("li", name, extent, ...whereItPasses(row, failing[0]));
}

function failureList(failingRows, columns) {
  const items = failingRows.slice(0, MOST_LISTED).map((row) => failureItem(row, columns));
  const leftOut = reprosIn(failingRows.slice(MOST_LISTED));
  if (leftOut) items.push(element("li", `And ${leftOut} more, in the table.`));
  return element("ul", ...items);
}

// Return a sentence on the one stack where all of several failing repros pass, if there is one.
function whereAllPass(failingRows, columns) {
  if (failingRows.length < 2) return "";
  const start = columns.find((column) => fails(cellAt(failingRows[0], column)));
  const allPass = (column) => failingRows.every((row) => is(cellAt(row, column), "pass"));
  const passing = nearest(start, allColumns.filter(allPass));
  if (passing === undefined) return "";
  return ` Nearest stack on which all that fail pass: ${stacks[passing].heading}.`;
}

function headline(failures) {
  if (failures === 0) return "Nothing that was tested fails there";
  if (failures === 1) return "1 repro fails there";
  return `${failures} repros fail there`;
}

function notTested(columns) {
  const reason = columns.length ? "No repro gave evidence about such a stack." : "No such stack was run.";
  return [element("h2", "Not tested"), element("p", `${reason} Nothing is inferred from its neighbours.`)];
}

function answerFor(columns) {
  const rows = reproRows(grid);
  const tested = rows.filter((row) => cellsAt(row, columns).some(isEvidence));
  if (tested.length === 0) return notTested(columns);

  const failing = tested.filter((row) => cellsAt(row, columns).some(fails));
  const passed = count(reprosIn(tested) - reprosIn(failing), "repro");
  const untested = reprosIn(rows) - reprosIn(tested);
  const tally = `On ${count(columns.length, "matching stack")}: ${passed} passed, ${untested} not tested.`;
  const heading = element("h2", headline(reprosIn(failing)));
  const parts = [heading, element("p", tally, whereAllPass(failing, columns))];
  if (failing.length) parts.push(failureList(failing, columns));
  return parts;
}

// Hiding columns and rows.

function showColumnsOfRow(row, shown) {
  let start = 0;
  for (const cell of [...row.cells].slice(1)) {
    cell.fullSpan ??= Number(cell.getAttribute("colspan") ?? 1); // remembered, since colSpan changes below
    let visible = 0;
    for (let column = start; column < start + cell.fullSpan; column++) {
      if (shown.has(column)) visible++;
    }
    const hidden = visible === 0;
    if (cell.hidden !== hidden) cell.hidden = hidden; // a needless write is slow in a large table
    if (cell.fullSpan > 1 && !hidden) cell.colSpan = visible;
    start += cell.fullSpan;
  }
}

function showColumns(columns) {
  const shown = new Set(columns);
  for (const row of grid.rows) showColumnsOfRow(row, shown);
  grid.classList.toggle("dense", columns.length > Number(grid.dataset.roomy));
}

function namesIn(row) {
  const { repro, names } = row.dataset;
  if (names === undefined) return [repro];
  const file = repro.slice(0, repro.lastIndexOf(" ("));
  return names.split("\n").map((name) => `${file}::${name}`);
}

function isWanted(row, columns, filters, search) {
  if (!namesIn(row).some((name) => name.toLowerCase().includes(search))) return false;
  return filters.every((filter) => FILTERS[filter](cellsAt(row, columns)));
}

function showRows(columns, filters, search) {
  const isFiltered = filters.length > 0 || search !== "";
  const bodies = [...grid.tBodies];
  for (const body of bodies) {
    const rows = reproRows(body);
    for (const row of rows) row.hidden = !isWanted(row, columns, filters, search);
    body.hidden = rows.every((row) => row.hidden);

    // A filter opens each file to show the cases that match, and closes it again when it is cleared.
    const file = body.querySelector("details");
    if (file && (isFiltered || file.openedByFilter)) {
      file.open = isFiltered;
      file.openedByFilter = isFiltered;
    }
  }
  document.getElementById("nothing").hidden = bodies.some((body) => !body.hidden);
}

function show() {
  const picked = selects.filter((select) => select.value);
  const matches = (column) => picked.every((select) => meets(stacks[column].axes[select.dataset.axis], select.value));
  const columns = allColumns.filter(matches);

  answer.hidden = picked.length === 0;
  if (!answer.hidden) answer.replaceChildren(...answerFor(columns));
  document.querySelector(".frame").hidden = columns.length === 0;
  document.getElementById("key").hidden = columns.length === 0;

  const values = new FormData(form);
  const search = values.get("q").trim().toLowerCase();
  showColumns(columns);
  showRows(columns, values.getAll("only"), search);
}

// The address.

// Fill in the form, and return whether the address asked for anything.
function readAddress() {
  const values = new URLSearchParams(location.search);
  for (const select of selects) {
    const value = values.get(select.name) ?? "";
    const isListed = [...select.options].some((option) => option.value === value);
    if (!isListed) select.add(new Option(value));
    select.value = value;
  }
  for (const checkbox of form.elements.only) {
    checkbox.checked = values.getAll("only").includes(checkbox.value);
  }
  form.elements.q.value = values.get("q") ?? "";
  return values.size > 0;
}

function writeAddress() {
  const filledIn = [...new FormData(form)].filter(([, value]) => value);
  const query = filledIn.length ? `?${new URLSearchParams(filledIn)}` : "";
  history.replaceState(null, "", location.pathname + query + location.hash);
}

// A roll-up opens its cases. Once they are open, or without this script, it leads to the worst of them.
function openFileOnClick(event) {
  const rollUp = event.target.closest("tr.file td");
  const file = rollUp?.parentElement.querySelector("details");
  const wantsNewTab = event.ctrlKey || event.metaKey;
  if (file && !file.open && !wantsNewTab) {
    event.preventDefault();
    file.open = true;
  }
}

if (form) {
  form.hidden = false;
  if (readAddress()) show();
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    writeAddress();
    show();
  });
  grid.addEventListener("click", openFileOnClick);
}
