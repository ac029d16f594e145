// The box that finds a category which the card does not list.

import { byId, element } from "./common.js";

const folded = (text) => text.normalize("NFKD").replace(/\p{Mark}/gu, "").toLowerCase();

// `candidates` returns the labels to look among, the likeliest first, and `choose` is given the one that was picked.
export function setUpFinder(candidates, choose) {
  const box = byId("find");
  const list = byId("matches");
  let matches = [];
  let active = 0;

  function open() {
    matches = matching(candidates(), box.value);
    list.replaceChildren(...matches.map(option));
    if (!matches.length) list.append(element("li", { className: "quiet" }, "No other category has these words."));
    list.hidden = false;
    box.ariaExpanded = "true";
    activate(0);
  }

  function activate(index) {
    active = Math.max(0, Math.min(index, matches.length - 1));
    matches.forEach((_, place) => (list.children[place].ariaSelected = String(place === active)));
    box.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function leave(label) {
    byId("passage").focus({ preventScroll: true });
    if (label) choose(label);
  }

  box.addEventListener("focus", open);
  box.addEventListener("input", open);
  box.addEventListener("blur", () => {
    box.value = "";
    box.ariaExpanded = "false";
    list.hidden = true;
  });
  box.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") activate(active + 1);
    else if (event.key === "ArrowUp") activate(active - 1);
    else if (event.key === "Enter" && matches.length) leave(matches[active]);
    else return;
    event.preventDefault();
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The box keeps the focus until the click.
  list.addEventListener("click", ({ target }) => leave(matches[[...list.children].indexOf(target.closest("li"))]));
}

// Return the labels that have every typed word: first those whose name begins so, and last those found by description.
function matching(labels, typed) {
  const query = folded(typed).trim();
  const hasWords = (text) => query.split(/\s+/).every((word) => folded(text).includes(word));
  const byStart = labels.filter((label) => folded(label.category).startsWith(query));
  const byName = labels.filter((label) => hasWords(label.category));
  const byDescription = labels.filter((label) => hasWords(`${label.category} ${label.description}`));
  return [...new Set([...byStart, ...byName, ...byDescription])];
}

function option(label, index) {
  const description = element("small", {}, element("bdi", {}, label.description));
  return element("li", { id: `match-${index}`, role: "option" }, element("bdi", {}, label.category), " ", description);
}
