// Filtering, searching and showing the reviews. Text from the data only ever enters the page as a text node.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const FIRST_SHOWN = 10;
const MORE_SHOWN = 50;
const FILTERS = ["category", "sentiment", "group", "period", "theme", "search"];
const SENTIMENT_WORDS = { negative: "complaint", positive: "praise", neutral: "neutral" };
const ANY_CATEGORY = String(data.names.length);

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replaceAll("’", "'").toLowerCase();
const dayFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

const reviews = data.reviews.map(readReview).sort((first, second) => second.day.localeCompare(first.day));
const state = { filters: {}, found: [], origin: null };

function readReview([passages, codes, groups, day, rating, isDuplicate]) {
  const read = passages.map(readPassage);
  return { passages: read, tags: read.flatMap((passage) => passage.tags), codes, groups, day, rating, isDuplicate };
}

function readPassage(passage) {
  const [text, tags, sentiment, ...themes] = typeof passage === "string" ? [passage, [], -1] : passage;
  const named = tags.map(([category, feeling]) => ({ category: String(category), sentiment: data.sentiments[feeling] }));
  return { text, tags: named, sentiment: data.sentiments[sentiment], themes: themes.map(String) };
}

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function tagMatches(tag, { category, sentiment }) {
  const isNamed = ["", ANY_CATEGORY, tag.category].includes(category) || data.children[category]?.includes(tag.category);
  return Boolean(isNamed) && ["", tag.sentiment].includes(sentiment);
}

function hasLabels(review, filters) {
  const { category, sentiment } = filters;
  const feelsSo = () => !sentiment || review.passages.some((passage) => passage.sentiment === sentiment);
  if (category === "none") return !review.tags.length && feelsSo();
  return review.tags.some((tag) => tagMatches(tag, filters)) || (!category && feelsSo());
}

// A place is a table of rates, and the first and last of its rows, as in "2:5:5".
function isIn(review, place) {
  if (!place) return true;
  const [table, first, last] = place.split(":").map(Number);
  return first <= review.codes[table] && review.codes[table] <= last;
}

function hasTheme(review, theme) {
  return !theme || review.passages.some((passage) => passage.themes.includes(theme));
}

function hasWords(review, words) {
  if (!words.length) return true;
  review.folded ??= folded(review.passages.map((passage) => passage.text).join(" "));
  return words.every((word) => review.folded.includes(word));
}

// `total` is the number of such reviews in the whole corpus, where a number on the page has told it.
function refresh(total) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, byId(name)?.value ?? ""]));
  const words = folded(filters.search).split(/\s+/).filter(Boolean);
  state.filters = filters;
  state.found = reviews.filter(
    (review) =>
      hasLabels(review, filters) &&
      isIn(review, filters.group) &&
      isIn(review, filters.period) &&
      hasTheme(review, filters.theme) &&
      hasWords(review, words),
  );
  byId("reviews").classList.toggle("filtered", Object.values(filters).some(Boolean));
  byId("status").textContent = status(state.found.length, total);
  byId("breakdown").replaceChildren(...breakdown());
  byId("found").replaceChildren();
  showMore(FIRST_SHOWN);
}

function status(count, total) {
  const counted = `${number(count)} ${count === 1 ? "review" : "reviews"}`;
  if (state.filters.theme && count < total) return `${counted} of about ${number(total)}. Themes are found in a sample.`;
  if (reviews.length === data.records || count === total) return `${counted}.`;
  const sample = `This page holds a sample: ${number(reviews.length)} of the ${number(data.records)} reviews.`;
  return total === undefined ? `${counted}. ${sample}` : `${counted} of the ${number(total)} behind this number. ${sample}`;
}

function breakdown() {
  const sentiment = state.filters.sentiment || data.measured || "";
  const counts = new Map();
  for (const review of state.found) {
    const tags = review.tags.filter((tag) => tagMatches(tag, { category: "", sentiment }));
    for (const category of new Set(tags.map((tag) => tag.category))) counts.set(category, (counts.get(category) ?? 0) + 1);
  }
  const commonest = [...counts].sort((first, second) => second[1] - first[1]).slice(0, 8);
  if (!commonest.length) return [];
  const verb = { negative: "complain about", positive: "praise" }[sentiment] ?? "mention";
  const listed = commonest.map(([category, count]) => `${data.names[category]} (${number(count)})`);
  return [`They ${verb} ${listed.join(", ")}.`];
}

function showMore(count) {
  const shown = byId("found").children.length;
  const items = state.found.slice(shown, shown + count).map(reviewItem);
  byId("found").append(...items);
  byId("more").hidden = shown + count >= state.found.length;
  return items[0];
}

function reviewItem(review) {
  const day = review.day && dayFormat.format(new Date(review.day));
  const about = [day, review.rating && `rated ${review.rating}`, ...review.groups, review.isDuplicate && "duplicate"];
  const labels = review.tags.map((tag) => [data.names[tag.category], SENTIMENT_WORDS[tag.sentiment]].filter(Boolean));
  return element(
    "li",
    { tabIndex: -1 },
    element("small", { className: "about" }, about.filter(Boolean).join(" · ")),
    element("p", { dir: "auto" }, ...review.passages.flatMap((passage) => [passageNode(passage), " "])),
    element("small", {}, [...new Set(labels.map((label) => label.join(": ")))].join(" · ")),
  );
}

function passageNode(passage) {
  const { theme } = state.filters;
  if (theme) return passage.themes.includes(theme) ? element("mark", {}, passage.text) : passage.text;
  const tag = passage.tags.find((candidate) => tagMatches(candidate, state.filters));
  return tag ? element("mark", { className: tag.sentiment ?? "" }, passage.text) : passage.text;
}

function drillDown(wanted, origin) {
  for (const name of FILTERS) {
    if (byId(name)) byId(name).value = wanted[name] ?? "";
  }
  refresh(Number(wanted.count));
  state.origin = origin;
  byId("back").hidden = false;
  goTo(byId("reviews"));
}

function goTo(section) {
  const heading = section.querySelector("h2");
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
}

document.addEventListener("click", (event) => {
  const figure = event.target.closest("button[data-count]");
  if (figure) drillDown(figure.dataset, figure);
  // In a notebook's frame, the browser would follow such a link to the notebook's own address.
  const link = event.target.closest('a[href^="#"]');
  if (link) {
    event.preventDefault();
    goTo(document.querySelector(link.getAttribute("href")));
  }
});
byId("filters").addEventListener("input", () => refresh());
byId("more").addEventListener("click", () => showMore(MORE_SHOWN).focus());
byId("clear").addEventListener("click", () => {
  for (const control of byId("filters").querySelectorAll("select, input")) control.value = "";
  refresh();
});
byId("back").addEventListener("click", () => {
  state.origin.scrollIntoView({ block: "center" });
  state.origin.focus({ preventScroll: true });
  byId("back").hidden = true;
});
refresh();
