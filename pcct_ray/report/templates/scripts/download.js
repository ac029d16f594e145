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

// A user's column may be called "source" or "date" too. A name that comes again gets a number, as in "date_2".
function distinctNames(names) {
  return names.map((name, place) => {
    const earlier = names.slice(0, place).filter((other) => other === name).length;
    return earlier ? `${name}_${earlier + 1}` : name;
  });
}

// Each row is a list of cells, and each cell is its column's name and its value.
function csvText(rows) {
  const header = distinctNames(rows[0].map(([name]) => name));
  const values = rows.map((row) => row.map(([, value]) => value));
  return [header, ...values].map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("");
}

function download(name, rows) {
  const file = new Blob([BYTE_ORDER_MARK, csvText(rows)], { type: "text/csv;charset=utf-8" });
  element("a", { href: URL.createObjectURL(file), download: name }).click();
}
