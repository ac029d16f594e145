// The reader, which lists the reviews of a view. Its filters are the named controls within #filters.
// The page's `subject` says what its reviews are:
//   noun                   What one is called.
//   read(item)             An item of the data as a review, with its `source`, `row` and `passages`.
//   matches(review, view)  Whether it passes the subject's own filters.
//   breakdown(found, view) The line above the list.
//   about(review)          The facts above its text.
//   shade(passage, view)   The sentiment to shade a passage in, if any.
//   labels(passage, view)  A passage's labels, each with its `text` and `shade`.
//   cells(review)          The further cells of its row in a download.
// It may also have:
//   evidence(passage, view) The start and end, in code points, of each run of words that carries a label in the view.
//   offer(view, reviews)   Fit the controls' choices to a view.
//   reconciled(view)       The view less any choice that the user's last one rules out.
//   canonical(view)        One form for the views that have the same reviews.
//   estimateNote(view)     A sentence, if the view's count is not exact.

const FIRST_SHOWN = 10;
const MORE_SHOWN = 50;

const byInput = (first, second) => alphabetically(first.source, second.source) || first.row - second.row;
const reviews = data.reviews.map(subject.read).sort(byInput);
const controls = [...byId("filters").querySelectorAll("[name]")];
const reader = { view: {}, terms: [], found: [], totals: null };

// Each order puts the lowest key first. A review with no key comes last.
const SORT_KEYS = new Map([
  ["", (review) => -Date.parse(review.day)],
  ["oldest", (review) => Date.parse(review.day)],
  ["lowest", (review) => review.stars ?? NaN],
  ["highest", (review) => -(review.stars ?? NaN)],
  ["longest", (review) => -textOf(review).length],
]);

function showReviews(wanted, count = FIRST_SHOWN) {
  const view = setControls(wanted);
  reader.view = view;
  reader.terms = searchTerms(view.search ?? "");
  const found = reviews.filter((review) => isAt(review, view) && subject.matches(review, view) && hasTerms(review, reader.terms));
  reader.found = sorted(found, view.sort);

  const chosen = controls.filter((control) => control.value);
  const unknown = Object.keys(wanted).filter((name) => !(name in view));
  byId("reviews").classList.toggle("filtered", chosen.length > 0);
  byId("chosen").replaceChildren(...chosen.map(chip));
  byId("unknown").textContent = unknown.length ? `This report cannot filter by the link's ${unknown.join(", ")}.` : "";
  byId("status").textContent = status(found.length, view);
  byId("breakdown").textContent = subject.breakdown(found, view);
  byId("clear").disabled = !chosen.length;
  byId("download").disabled = !found.length;
  byId("found").replaceChildren();
  showMore(count);
}

// Set each control to its part of a view, and return the parts that they took.
function setControls(wanted) {
  for (const option of byId("filters").querySelectorAll("option.added")) option.remove();
  subject.offer?.(wanted, reviews);
  const view = {};
  for (const control of controls) {
    const value = wanted[control.name] ?? "";
    const isOffered = !control.options || [...control.options].some((option) => option.value === value);
    if (!isOffered) control.append(element("option", { className: "added", value }, value));
    if (control.value !== value) control.value = value; // Setting it again would disturb someone who is typing.
    if (control.value) view[control.name] = control.value;
  }
  return view;
}

function isAt(review, { source, row }) {
  return (!source || review.source === source) && (!row || String(review.row) === row);
}

function sorted(found, order = "") {
  const keyOf = SORT_KEYS.get(order);
  if (!keyOf) return found;
  const keyed = found.map((review) => ({ review, key: keyOf(review) }));
  keyed.sort((first, second) => Number.isNaN(first.key) - Number.isNaN(second.key) || first.key - second.key || 0);
  return keyed.map(({ review }) => review);
}

// Return a button that names a filter, and takes it off.
function chip(control) {
  const title = control.title || control.labels[0].textContent;
  const value = control.selectedOptions?.[0].text ?? control.value;
  return element("button", { className: "chip", value: control.name, title: "Remove this filter" }, `${title}: ${value}`);
}

function status(count, view) {
  const counted = `${number(count)} ${subject.noun}${count === 1 ? "" : "s"}`;
  const estimateNote = subject.estimateNote?.(view);
  if (estimateNote) {
    const estimate = statedTotal(view);
    return estimate ? `${counted}, of about ${number(estimate)}. ${estimateNote}` : `${counted}. ${estimateNote}`;
  }
  if (reviews.length === data.records || (view.row && count)) return `${counted}.`;
  const total = statedTotal(view);
  if (count >= total) return `${counted}.`;
  const sample = `This page holds a sample: ${number(reviews.length)} of all ${number(data.records)}.`;
  return total ? `${counted} of the ${number(total)} that match. ${sample}` : `${counted} here, and more may match. ${sample}`;
}

// Return how many reviews of the whole corpus are in a view, if a link on the page says so.
function statedTotal(view) {
  if (!reader.totals) {
    const links = [...document.querySelectorAll("a[data-count]")];
    reader.totals = new Map(links.map((link) => [totalKey(viewAt(link.getAttribute("href"))), Number(link.dataset.count)]));
  }
  return reader.totals.get(totalKey(view));
}

function totalKey(view) {
  const filters = { ...(subject.canonical?.(view) ?? view), sort: "", at: "" };
  return addressOf(Object.fromEntries(Object.entries(filters).sort()));
}

// Add to the list, and return the first new item.
function showMore(count) {
  const list = byId("found");
  const items = reader.found.slice(list.children.length, list.children.length + count).map(reviewItem);
  list.append(...items);
  const isWhole = list.children.length === reader.found.length;
  byId("more").hidden = isWhole;
  byId("listed").textContent = isWhole ? "" : `These are the first ${number(list.children.length)} of ${number(reader.found.length)}.`;
  return items[0];
}

function reviewItem(review) {
  const place = element("a", { href: addressOf({ source: review.source, row: review.row }) }, `${review.source}, row ${review.row}`);
  const facts = subject.about(review).filter(Boolean);
  const sentences = sentenceElements(review);
  return element(
    "li",
    { tabIndex: -1 },
    element("small", { className: "about" }, ...facts.map((fact) => `${fact} · `), place),
    element("p", { dir: "auto" }, ...sentences.flatMap((sentence) => [sentence, " "])),
    element("div", { className: "labels" }, ...labelButtons(review, sentences)),
  );
}

function sentenceElements(review) {
  const isFound = foundCharacters(textOf(review), reader.terms);
  const sentences = [];
  let start = 0;
  for (const passage of review.passages) {
    const end = start + passage.text.length;
    const className = subject.shade(passage, reader.view) ?? "";
    const spans = subject.evidence?.(passage, reader.view) ?? [];
    sentences.push(element("span", { className }, ...passageNodes(passage.text, spans, isFound.slice(start, end))));
    start = end + " ".length;
  }
  return sentences;
}

// Return a text as nodes, with its evidence in bold. The marks of a search lie within or beside that.
function passageNodes(text, spans, isFound) {
  const codePoints = [...text];
  const indexOf = (offset) => codePoints.slice(0, offset).join("").length; // A string counts most emoji as two.
  const isEvidence = new Array(text.length).fill(false);
  for (const [start, end] of spans) isEvidence.fill(true, indexOf(start), indexOf(end));
  return runsOf(isEvidence).flatMap(([start, end]) => {
    const nodes = markedNodes(text.slice(start, end), isFound.slice(start, end));
    return isEvidence[start] ? element("strong", { className: "evidence" }, ...nodes) : nodes;
  });
}

// Return a button for each of a review's labels, which points out the sentences that have it.
function labelButtons(review, sentences) {
  const labels = new Map();
  review.passages.forEach((passage, index) => {
    for (const { text, shade } of subject.labels(passage, reader.view)) {
      if (!labels.has(text)) labels.set(text, { shade, own: [] });
      labels.get(text).own.push(sentences[index]);
    }
  });
  return [...labels].map(([text, { shade, own }]) =>
    element("button", { className: `chip ${shade}`, onclick: () => pointOut(own, sentences) }, text),
  );
}

function pointOut(own, sentences) {
  for (const sentence of sentences) sentence.classList.toggle("pointed", own.includes(sentence));
  own[0].tabIndex = -1;
  own[0].focus();
}

byId("download").addEventListener("click", () => {
  const rows = reader.found.map((review) => [
    ["source", review.source],
    ["row", review.row],
    ...subject.cells(review),
    ["text", textOf(review)],
  ]);
  const isSample = reviews.length < data.records || subject.estimateNote?.(reader.view);
  download(`${isSample ? "sample-of-" : ""}matching-${subject.noun}s.csv`, rows);
});
