// Searching for whole words and quoted phrases, in any case and with or without accents.

// A token is a word, or any other character. In a script without spaces, each letter is one.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Katakana}\p{sc=Hiragana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]`;
const TOKEN = new RegExp(String.raw`(?:(?!${UNSPACED})[\p{L}\p{N}]\p{M}*)+|\S\p{M}*`, "gu");
const TERM = /["“”„]([^"“”]*)["“”]?|[^\s"“”„]+/g;

function folded(text) {
  const unaccented = text.normalize("NFKD").replace(/[\u0300-\u036f\ufe0f]/g, "");
  return unaccented.replaceAll("’", "'").toLowerCase();
}

// Return a text's tokens with a space on both sides of each, so that only whole ones match.
function spacedTokens(text) {
  const tokens = folded(text).match(TOKEN) ?? [];
  return ` ${tokens.join(" ")} `;
}

// Return what a review must hold for each word or phrase of a query. After a final "*", the word may go on.
function searchTerms(query) {
  const terms = [];
  for (const [whole, phrase] of query.matchAll(TERM)) {
    const term = spacedTokens(phrase ?? whole);
    if (term.trim()) terms.push(term.replace(/(?<=[\p{L}\p{N}\p{M}]) \* $/u, ""));
  }
  return terms;
}

function hasTerms(review, terms) {
  if (!terms.length) return true;
  review.tokens ??= spacedTokens(textOf(review));
  return terms.every((term) => review.tokens.includes(term));
}

function textOf(review) {
  return review.passages.map((passage) => passage.text).join(" ");
}

// Return, for each character of a text, whether it lies within one of the terms.
function foundCharacters(text, terms) {
  const isFound = new Array(text.length).fill(false);
  if (!terms.length) return isFound;
  const tokens = [...text.matchAll(TOKEN)];
  const words = tokens.map(([token]) => spacedTokens(token).trim());
  for (const term of terms) {
    const length = term.trim().split(" ").length;
    for (let first = 0; first + length <= tokens.length; first++) {
      if (!` ${words.slice(first, first + length).join(" ")} `.startsWith(term)) continue;
      const last = tokens[first + length - 1];
      isFound.fill(true, tokens[first].index, last.index + last[0].length);
    }
  }
  return isFound;
}

// Return a text as nodes, with a mark around each run of found characters.
function markedNodes(text, isFound) {
  return runsOf(isFound).map(([start, end]) => (isFound[start] ? element("mark", {}, text.slice(start, end)) : text.slice(start, end)));
}

// Return the start and the end of each run of true values, and of false ones.
function runsOf(flags) {
  const runs = [];
  let start = 0;
  while (start < flags.length) {
    const change = flags.indexOf(!flags[start], start);
    const end = change < 0 ? flags.length : change;
    runs.push([start, end]);
    start = end;
  }
  return runs;
}
