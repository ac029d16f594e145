// Showing a draft: its text, and a row for each listed category.

import { byId, element, number } from "./common.js";
import { KEYS } from "./draft.js";
import { markEvidence, scrollToText, showPassage } from "./passage.js";

const SIGNS = { negative: "−", neutral: "○", positive: "+", mixed: "±" };

export function showCard(draft) {
  const { card } = draft;
  byId("task").textContent = task(draft);
  byId("place").replaceChildren(element("bdi", {}, card.source), `, row ${number(card.row)}`);
  byId("finder").hidden = !draft.unlisted().length;
  showPassage(card);
  showLabels(draft);
  scrollToText();
  byId("spoken").textContent = `${card.text} ${spokenLabels(draft)}`;
}

export function showChange(draft) {
  const focused = document.activeElement;
  showLabels(draft);
  if (!focused.isConnected) byId(focused.id)?.focus();
  byId("spoken").textContent = spokenLabels(draft);
}

function task({ card, takesOne }) {
  if (card.queue === "check") return "Which categories does this whole record mention?";
  const text = card.before || card.after ? "the bold text" : "this text";
  return takesOne ? `Which one category is ${text} about?` : `Which categories is ${text} about?`;
}

function spokenLabels(draft) {
  const labels = draft.applied().map((label) => `${label.category} ${label.sentiment}`);
  return `Labels: ${labels.join(", ") || "none"}.`;
}

function showLabels(draft) {
  const spans = [];
  for (const label of draft.applied()) {
    const key = KEYS[draft.listed.indexOf(label)];
    for (const [start, end] of label.evidence) spans.push({ start, end, key, sentiment: label.sentiment });
  }
  markEvidence(draft.card.text, spans);
  byId("labels").replaceChildren(...draft.listed.map((label, index) => row(draft, label, index)));
}

function row(draft, label, index) {
  const { category, applies, description } = label;
  const sentiment = applies ? label.sentiment : "";
  const type = draft.takesOne ? "radio" : "checkbox";
  const box = element("input", { type, id: `label-${index}`, name: "category", checked: applies, ariaLabel: category });
  const key = element("kbd", { ariaHidden: "true" }, KEYS[index] ?? "");
  const words = element(
    "span",
    {},
    element("bdi", { className: "name" }, category),
    element("small", { className: "description", title: description }, element("bdi", {}, description)),
    element("small", { className: "chosen" }, sentiment),
  );
  const choices = draft.sentiments.map((name) => sentimentChoice(name, name === sentiment, index));
  const sentiments = element("div", { className: "sentiments", role: "radiogroup" }, ...choices);
  sentiments.ariaLabel = `Sentiment about ${category}`;
  const item = element("li", { className: sentiment }, element("label", { className: "category" }, key, box, words));
  item.append(sentiments);
  item.classList.toggle("applies", applies);
  item.dataset.index = index;
  return item;
}

function sentimentChoice(name, checked, index) {
  const input = { type: "radio", id: `${name}-${index}`, name: `sentiment-${index}`, value: name, ariaLabel: name };
  return element(
    "label",
    { className: name },
    element("input", { ...input, checked }),
    element("span", { className: "word", ariaHidden: "true" }, name),
    element("span", { className: "sign", ariaHidden: "true" }, SIGNS[name]),
  );
}
