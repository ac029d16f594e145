// The reader's subject on the page of a labelling job. reader.js says what a subject provides.

const ANY_CATEGORY = data.categories.at(-1);
const SENTIMENT_WORDS = { negative: "complaint", positive: "praise", neutral: "neutral" };
// A complaint is always about a category. A sentence that has none only has a tone.
const TONE_WORDS = { negative: "negative in tone", positive: "positive in tone", neutral: "neutral in tone" };
const VERBS = { negative: "complain about", positive: "praise", neutral: "are neutral about" };

const childrenByParent = new Map(data.children);
const themesByName = new Map(data.themes.map((theme) => [theme.name, theme]));
const dayFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

function readPassage([segment, text, tags = [], tone = -1, ...themes]) {
  return {
    segment,
    text,
    tags: tags.map(([category, feeling, ...span]) => ({ category: data.categories[category], sentiment: data.sentiments[feeling], span })),
    tone: data.sentiments[tone],
    themes: themes.map((index) => data.themes[index].name),
  };
}

// A tag is a category with the sentiment towards it. A theme has the same two, and matches in the same way.
function tagMatches(tag, { category, sentiment }) {
  if (sentiment && tag.sentiment !== sentiment) return false;
  if (category === ANY_CATEGORY) return tag.category !== data.noCategory;
  return !category || tag.category === category || Boolean(childrenByParent.get(category)?.includes(tag.category));
}

function hasLabels(review, view) {
  if (view.theme) {
    const hasTheme = review.passages.some((passage) => passage.themes.includes(view.theme));
    return hasTheme && tagMatches(themesByName.get(view.theme), view);
  }
  if (view.category === data.noCategory) {
    const hasTone = !view.sentiment || review.passages.some((passage) => passage.tone === view.sentiment);
    return hasTone && !review.tags.length;
  }
  return (!view.category && !view.sentiment) || review.tags.some((tag) => tagMatches(tag, view));
}

function isInGroups(review, view) {
  return data.columns.every((column, index) => [undefined, review.groups[index]].includes(view[`group.${column}`]));
}

// A missing value is within no bounds.
function isWithin(value, lowest, highest) {
  if (!lowest && !highest) return true;
  return value !== null && (!lowest || value >= lowest) && (!highest || value <= highest);
}

function offerThemes(view) {
  const groups = new Map();
  for (const theme of data.themes.filter((candidate) => tagMatches(candidate, view))) {
    const words = theme.category === data.noCategory ? TONE_WORDS : SENTIMENT_WORDS;
    const label = `${theme.category}: ${words[theme.sentiment]}`;
    if (!groups.has(label)) groups.set(label, element("optgroup", { label }));
    groups.get(label).append(new Option(theme.name, theme.name));
  }
  byId("theme").replaceChildren(new Option("all", ""), ...groups.values());
}

function offerRatings(reviews) {
  const names = new Map();
  for (const { stars, rating } of reviews) {
    if (stars !== null) names.set(stars, /^[\d.,\s]+$/.test(rating) ? stars : rating);
  }
  for (const stars of [...names.keys()].sort((first, second) => first - second)) {
    byId("min_rating").append(new Option(names.get(stars), stars));
    byId("max_rating").append(new Option(names.get(stars), stars));
  }
}

const subject = {
  noun: "review",

  read([source, row, passages, groups, day, rating, stars, isDuplicate]) {
    const read = passages.map(readPassage);
    const tags = read.flatMap((passage) => passage.tags);
    return { source, row, passages: read, tags, groups, day: day || null, rating, stars, isDuplicate };
  },

  offer(view, reviews) {
    if (byId("theme")) offerThemes(view);
    if (byId("min_rating")?.length === 1) offerRatings(reviews);
    const words = view.category === data.noCategory ? TONE_WORDS : SENTIMENT_WORDS;
    for (const option of byId("sentiment")?.options ?? []) option.text = words[option.value] ?? option.text;
  },

  reconciled(view) {
    const theme = themesByName.get(view.theme);
    return theme && !tagMatches(theme, view) ? { ...view, theme: "" } : view;
  },

  canonical(view) {
    const theme = themesByName.get(view.theme);
    if (theme && tagMatches(theme, view)) return { ...view, category: "", sentiment: "" };
    return view.category === ANY_CATEGORY && view.sentiment ? { ...view, category: "" } : view;
  },

  matches(review, view) {
    const isInRanges = isWithin(review.day, view.from, view.to) && isWithin(review.stars, view.min_rating, view.max_rating);
    const hasRating = !view.rated || review.stars !== null;
    return isInRanges && hasRating && isInGroups(review, view) && hasLabels(review, view);
  },

  estimateNote(view) {
    if (!themesByName.get(view.theme)?.isEstimate) return "";
    return "Themes are found in a sample, so this count is not exact: more reviews have this theme than are listed.";
  },

  breakdown(found, { sentiment }) {
    const names = found.flatMap((review) => {
      const tags = review.tags.filter((tag) => tagMatches(tag, { sentiment }));
      return [...new Set(tags.map((tag) => tag.category))];
    });
    return names.length ? `They ${VERBS[sentiment] ?? "mention"} ${commonest(names)}.` : "";
  },

  about(review) {
    const day = review.day && dayFormat.format(new Date(review.day));
    const groups = review.groups.filter((name) => name !== data.blank);
    return [day, review.rating && `rated ${review.rating}`, ...groups, review.isDuplicate && "duplicate"];
  },

  shade(passage, view) {
    if (view.segment) return String(passage.segment) === view.segment ? (passage.tags[0]?.sentiment ?? "neutral") : "";
    if (view.theme) return passage.themes.includes(view.theme) ? themesByName.get(view.theme).sentiment : "";
    if (view.category === data.noCategory) return passage.tone === view.sentiment ? passage.tone : "";
    const tag = passage.tags.find((candidate) => tagMatches(candidate, view));
    return tag ? (tag.sentiment ?? "neutral") : "";
  },

  evidence(passage, view) {
    if (view.theme && !passage.themes.includes(view.theme)) return [];
    const wanted = view.theme ? { category: themesByName.get(view.theme).category } : view;
    return passage.tags.filter((tag) => tag.span.length && tagMatches(tag, wanted)).map((tag) => tag.span);
  },

  labels(passage) {
    return passage.tags.map(({ category, sentiment }) => ({
      text: sentiment ? `${category}: ${SENTIMENT_WORDS[sentiment]}` : category,
      shade: sentiment ?? "neutral",
    }));
  },

  cells(review) {
    const cells = data.columns.map((column, index) => [column, review.groups[index] === data.blank ? "" : review.groups[index]]);
    if (byId("from")) cells.push(["date", review.day]);
    if (byId("min_rating")) cells.push(["rating", review.stars]);
    const labels = review.passages.flatMap(subject.labels).map((label) => label.text);
    return [...cells, ["labels", [...new Set(labels)].join("; ")]];
  },
};
