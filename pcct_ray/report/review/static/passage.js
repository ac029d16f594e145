// The text in its record, with the words that carry each applied category marked.

import { byId, element } from "./common.js";

export function showPassage(card) {
  byId("before").textContent = card.before && `${card.before} `;
  byId("after").textContent = card.after && ` ${card.after}`;
  byId("card").classList.toggle("in-context", Boolean(card.before || card.after));
}

// Put the text near the top, below a line or so of what comes before it.
export function scrollToText() {
  const passage = byId("passage");
  passage.scrollTop = byId("text").offsetTop - passage.clientHeight / 4;
}

// Each span has a `start`, an `end`, and its category's `sentiment` and `key`. Spans may overlap.
export function markEvidence(text, spans) {
  const characters = Array.from(text); // The offsets count code points, which a string's own indices do not.
  const cuts = new Set([0, characters.length, ...spans.flatMap((span) => [span.start, span.end])]);
  const ordered = [...cuts].sort((first, second) => first - second);
  const pieces = [];
  for (let index = 1; index < ordered.length; index++) {
    const start = ordered[index - 1];
    const end = ordered[index];
    const words = characters.slice(start, end).join("");
    const covering = spans.filter((span) => span.start <= start && end <= span.end);
    if (words) pieces.push(covering.length ? marked(words, covering, end) : words);
  }
  byId("text").replaceChildren(...pieces);
}

function marked(words, spans, end) {
  const mark = element("mark", { className: spans[0].sentiment }, words);
  const keys = spans.filter((span) => span.end === end && span.key).map((span) => span.key);
  if (keys.length) mark.dataset.keys = keys.join(",");
  return mark;
}
