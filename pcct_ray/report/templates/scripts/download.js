// Saving rows as a CSV file in which no text can run as a formula. The rules are those of corpus/cells.py.

const FORMULA = /^'*\s*[\t\r=+\-@\uff1d\uff0b\uff0d\uff20]/;
const INNER_FORMULA = /(?<=[;\t\r\n])(?=(?:['"]|[^\S\t\r\n])*[=+\-@\uff1d\uff0b\uff0d\uff20])/g;
const PLAIN_NUMBER = /^[+-]?\d+(?:[.,]\d+)?$/;
const BYTE_ORDER_MARK = "\ufeff"; // Excel knows UTF-8 by it.

function csvCell(value) {
  if (typeof value === "number") return String(value);
  let text = (value ?? "").replace(INNER_FORMULA, "'");
  if (FORMULA.test(text) && !PLAIN_NUMBER.test(text)) text = `'${text}`;
  return `"${text.replaceAll('"', '""')}"`;
}

// Each row is a list of cells, and each cell is its column's name and its value.
function csvText(rows) {
  const header = rows[0].map(([name]) => name);
  const values = rows.map((row) => row.map(([, value]) => value));
  return [header, ...values].map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("");
}

function download(name, rows) {
  const file = new Blob([BYTE_ORDER_MARK, csvText(rows)], { type: "text/csv;charset=utf-8" });
  element("a", { href: URL.createObjectURL(file), download: name }).click();
}
