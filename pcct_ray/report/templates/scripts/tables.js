// Tables of links. Each is one tab stop, within which the arrow keys move. One with `data-order` can be sorted.

const STOPS = "a, button";
const ROWS_A_PAGE = 10;
const firstPlaces = new Map([...document.querySelectorAll("table[data-order] tr")].map((row, place) => [row, place]));

function makeOneTabStop(table) {
  let current = table.querySelector(STOPS);
  if (!current) return;
  for (const stop of table.querySelectorAll(STOPS)) stop.tabIndex = -1;
  current.tabIndex = 0;
  table.addEventListener("focusin", ({ target }) => {
    current.tabIndex = -1;
    current = target;
    current.tabIndex = 0;
  });
  table.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey) return; // With an arrow, these are the browser's Back and Forward.
    const stops = stopsTowards(event.key, event.target.closest("th, td"));
    if (!stops) return;
    event.preventDefault();
    stops[0]?.focus();
  });
}

// Return the stops that a key could move to from a cell, the wanted one first. Return nothing for any other key.
function stopsTowards(key, cell) {
  const rows = [...cell.closest("table").rows].filter((row) => !row.parentElement.hidden);
  const place = rows.indexOf(cell.parentElement);
  const across = [...cell.parentElement.cells];
  const down = rows.map((row) => row.cells[cell.cellIndex]);
  const cells = {
    ArrowLeft: across.slice(0, cell.cellIndex).reverse(),
    ArrowRight: across.slice(cell.cellIndex + 1),
    ArrowUp: down.slice(0, place).reverse(),
    ArrowDown: down.slice(place + 1),
    PageUp: down.slice(Math.max(0, place - ROWS_A_PAGE), place),
    PageDown: down.slice(place + 1, place + 1 + ROWS_A_PAGE).reverse(),
    Home: across,
    End: [...across].reverse(),
  }[key];
  return cells?.map((other) => other.querySelector(STOPS)).filter(Boolean);
}

// An order is a column's index and a direction, as in "3-descending". Without one, the rows are as they were written.
function sortTable(table, order = "") {
  if (order === (table.dataset.sorted ?? "")) return;
  table.dataset.sorted = order;
  const [column, direction] = order.split("-");
  const headers = [...table.tHead.rows[0].cells];
  const sorted = headers.find((header) => String(header.cellIndex) === column);
  const sign = direction === "ascending" ? 1 : -1;
  for (const header of headers) header.removeAttribute("aria-sort");
  sorted?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  for (const body of table.tBodies) {
    const rows = [...body.rows].sort((first, second) => firstPlaces.get(first) - firstPlaces.get(second));
    if (sorted) rows.sort((first, second) => sign * compareCells(first.cells[column], second.cells[column]));
    body.append(...rows);
  }
}

function compareCells(first, second) {
  if ("value" in first.dataset) return first.dataset.value - second.dataset.value;
  return alphabetically(first.textContent, second.textContent);
}

// Names start from the first, and numbers from the highest. A second choice of a column turns it over.
function nextOrder(header) {
  const turned = { ascending: "descending", descending: "ascending" }[header.getAttribute("aria-sort")];
  const usual = header.cellIndex === 0 ? "ascending" : "descending";
  return `${header.cellIndex}-${turned ?? usual}`;
}

document.querySelectorAll('table[role="grid"]').forEach(makeOneTabStop);
for (const box of document.querySelectorAll("input[data-unfolds]")) {
  const body = byId(box.dataset.unfolds);
  box.addEventListener("change", () => {
    body.hidden = !box.checked;
    // The tab stop must not be folded away with its row.
    body.closest("table").querySelector(STOPS).dispatchEvent(new FocusEvent("focusin", { bubbles: true }));
    if (box.checked) body.rows[0].scrollIntoView({ block: "nearest" });
  });
}
