// Keeping the view in the address, so that a link, a reload, Back and Forward all give it again.
// Beside the reader's filters, a view has each sorted table's order, and in `at` the section to open at.

const isInNotebook = location.protocol === "about:"; // A notebook's frame has no address of its own.
const ONE_REVIEW = { source: "", row: "", segment: "" };
const sortableTables = [...document.querySelectorAll("table[data-order]")];
const visit = { view: {}, origin: null, typedIn: null };

const isOrder = (name) => name === "order" || name.startsWith("order.");
const isFilter = (name) => name !== "at" && !isOrder(name);

function partOf(view, isWanted) {
  return Object.fromEntries(Object.entries(view).filter(([name]) => isWanted(name)));
}

function show(view, count) {
  visit.view = view;
  visit.typedIn = null;
  for (const table of sortableTables) sortTable(table, view[table.dataset.order]);
  showReviews(partOf(view, isFilter), count);
}

// Show a view as a new entry of the history, or with `replace`, in place of the present one.
function navigate(view, { replace = false } = {}) {
  const address = addressOf(view);
  remember(address, FIRST_SHOWN, replace || address === addressOf(visit.view));
  show(viewAt(address));
}

// An entry of the history also keeps how many reviews were listed.
function remember(address, count, replace) {
  if (isInNotebook) return;
  try {
    history[replace ? "replaceState" : "pushState"]({ count }, "", address);
  } catch {
    // Some viewers of files forbid this, and Safari limits how often it is done. The view is shown all the same.
  }
}

// Open the view that a link on the page leads to. The tables keep their order.
function follow(view, origin) {
  if (!byId("reviews").contains(origin)) {
    visit.origin = { element: origin, address: addressOf(visit.view) };
    byId("back").hidden = false;
  }
  navigate({ ...view, ...partOf(visit.view, isOrder) });
  goTo("reviews");
}

function goTo(id) {
  const heading = byId(id)?.querySelector("h2");
  if (!heading) return;
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
}

function changeFilters(changes, options) {
  const view = { ...reader.view, ...changes, ...partOf(visit.view, isOrder) };
  navigate(subject.reconciled?.(view) ?? view, options);
}

// Show the address's view. The browser scrolls to where it was in an entry that was shown before.
function arrive() {
  const view = viewAt(location.hash);
  const isNew = !history.state;
  show(view, history.state?.count);
  if (isNew) {
    remember(location.href, FIRST_SHOWN, true);
    if (Object.keys(view).length) goTo(view.at ?? "reviews");
  } else if (visit.origin?.address === addressOf(view)) {
    visit.origin.element.focus({ preventScroll: true });
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!link || (wantsNewTab && !isInNotebook)) return;
  event.preventDefault(); // In a notebook's frame, the browser would follow the link to the notebook's own address.
  const address = link.getAttribute("href");
  if (address.includes("=")) {
    follow(viewAt(address), link);
  } else {
    navigate({ ...visit.view, at: address.slice(1) });
    goTo(address.slice(1));
  }
});

for (const table of sortableTables) {
  table.tHead.addEventListener("click", ({ target }) => {
    const header = target.closest("th");
    navigate({ ...visit.view, [table.dataset.order]: nextOrder(header), at: table.closest("section").id });
  });
}

byId("filters").addEventListener("input", ({ target }) => {
  // What is typed into one box is one step of the history, and not a step for each key.
  changeFilters({ ...ONE_REVIEW, [target.name]: target.value }, { replace: visit.typedIn === target });
  if (target.matches("input")) visit.typedIn = target;
});

byId("chosen").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  changeFilters(target.value in ONE_REVIEW ? ONE_REVIEW : { [target.value]: "" });
  byId("status").focus({ preventScroll: true });
});

byId("clear").addEventListener("click", () => {
  navigate({ ...partOf(visit.view, isOrder), at: "reviews" });
  byId("status").focus({ preventScroll: true });
});

byId("more").addEventListener("click", () => {
  showMore(MORE_SHOWN).focus();
  remember(location.href, byId("found").children.length, true);
});

byId("back").addEventListener("click", () => {
  visit.origin.element.scrollIntoView({ block: "center" });
  visit.origin.element.focus({ preventScroll: true });
  byId("back").hidden = true;
});

window.addEventListener("popstate", arrive);
arrive();
