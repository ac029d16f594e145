// What the other scripts share. They follow this one in a single element, in the order that page.py gives.
// Text from the data or the address only ever enters the page as a text node.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const alphabetically = new Intl.Collator("en", { numeric: true }).compare;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// A view is an object of texts by name, as in { category: "food", from: "2024-05-01" }.
function addressOf(view) {
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value !== ""))}`;
}

function viewAt(address) {
  const entries = [...new URLSearchParams(address.slice(1))];
  return Object.fromEntries(entries.filter(([, value]) => value !== ""));
}

// Return the commonest few of these names, as in "food (12), staff (3)".
function commonest(names) {
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  const ordered = [...counts].sort((first, second) => second[1] - first[1]);
  const listed = ordered.slice(0, 8).map(([name, count]) => `${name} (${number(count)})`);
  return listed.join(", ");
}

// Paper cannot be unfolded, so every section is open while the page is printed.
window.addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
  window.addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
