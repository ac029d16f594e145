// Going through a queue: one card at a time, each stored before the next one shows.

import { currentView } from "./address.js";
import { get, post } from "./api.js";
import { showCard, showChange } from "./card.js";
import { byId, hideProblem, quoted, showProblem } from "./common.js";
import { Draft } from "./draft.js";
import { refreshState, review } from "./state.js";

// Nobody reads a text in this time, so a key or a tap within it was meant for the one before.
const UNSEEN_MS = 400;

export const queue = { draft: null, unsaved: null };
const answerIds = { teach: [], check: [] };
// When several answers are taken back, the later ones wait here to be shown again with the person's labels.
const takenBack = [];
let isTakenBack = false;
let isSeen = false;
let seenTimer;
let waiting = 0;
let lastTurn = Promise.resolve();

// Do a step once those before it have ended. Until then the card takes no input.
export function inTurn(step) {
  waiting++;
  showButtons();
  lastTurn = lastTurn.then(step).catch(reportError).finally(() => {
    waiting--;
    showButtons();
  });
}

// Leave the card unanswered, and show the first of the address's queue.
export async function restart() {
  takenBack.length = 0;
  show(null);
  say("Looking for a text…");
  if (await showNext("The next text could not be fetched.")) say("");
}

export function accept() {
  if (!canAnswer()) return;
  const labels = queue.draft.answer();
  if (queue.draft.takesOne && queue.draft.applied().length !== 1) say("Choose one category, or skip.", true);
  else store("answer", { labels }, "Saved.");
}

export function skip() {
  if (canAnswer()) store("skip", {}, "Skipped.");
}

export function undo() {
  const { mode } = currentView();
  if (waiting || !answerIds[mode].length) return;
  inTurn(async () => {
    let card;
    try {
      card = await post("undo", { answer_id: answerIds[mode].at(-1) });
    } catch (error) {
      if (error.isRefusal) answerIds[mode].pop();
      showProblem("The answer was not taken back.", error);
      return;
    }
    answerIds[mode].pop();
    if (isTakenBack) takenBack.push(queue.draft);
    hideProblem();
    show(draftOf(card), true);
    say("Taken back. Answer it again.");
    refreshState();
  });
}

// Call `change` with the draft, unless that is being stored.
export function edit(change) {
  if (!queue.draft) return;
  if (!waiting) change(queue.draft);
  showChange(queue.draft);
}

function canAnswer() {
  return Boolean(queue.draft) && isSeen && !waiting;
}

function store(route, body, confirmation) {
  const { card } = queue.draft;
  inTurn(async () => {
    say("Saving…");
    try {
      answerIds[card.queue].push(await post(route, { queue: card.queue, key: card.key, ...body }));
    } catch (error) {
      queue.unsaved = { draft: queue.draft, view: currentView() };
      say("Not saved.", true);
      showProblem("Your answer was not saved.", error);
      return;
    }
    queue.unsaved = null;
    await showNext("Your answer was saved, but the next text could not be fetched.");
    say(confirmation);
    refreshState();
  });
}

// Return whether it worked.
async function showNext(consequence) {
  const view = currentView();
  if (takenBack.length) {
    show(takenBack.pop(), true);
  } else {
    let card;
    try {
      card = await get("card", { queue: view.mode, category: view.category, search: view.search });
    } catch (error) {
      show(null);
      say("");
      showProblem(consequence, error, () => inTurn(restart));
      return false;
    }
    const unsaved = queue.unsaved?.draft;
    queue.unsaved = null;
    if (!card) showEmpty(view);
    else if (card.queue === unsaved?.card.queue && card.key === unsaved.card.key) show(unsaved);
    else show(draftOf(card));
  }
  hideProblem();
  return true;
}

function draftOf(card) {
  const taken = card.queue === "teach" ? currentView().category : "";
  return new Draft(card, review.state, taken);
}

function show(draft, wasAnswered = false) {
  queue.draft = draft;
  isTakenBack = wasAnswered;
  isSeen = false;
  clearTimeout(seenTimer);
  byId("empty").hidden = true;
  byId("card").hidden = !draft;
  byId("keys").hidden = !draft;
  if (!draft) return;
  showCard(draft);
  bringIntoView();
  seenTimer = setTimeout(() => {
    isSeen = true;
    showButtons();
  }, UNSEEN_MS);
}

// Someone who is typing or choosing beside the card keeps the focus.
function bringIntoView() {
  if (document.activeElement.matches("aside :is(input, select, textarea)")) return;
  byId("passage").focus({ preventScroll: true });
  byId("passage").scrollIntoView({ block: "nearest" });
}

function showEmpty(view) {
  show(null);
  byId("empty").textContent = whyEmpty(view);
  byId("empty").hidden = false;
  byId("spoken").textContent = whyEmpty(view);
}

function whyEmpty({ mode, category, search }) {
  if (mode === "check") return "You have checked or skipped every record that there is to check.";
  if (search) return `No text with ${quoted(search)} is left to answer. Try other words.`;
  if (category) return `No text that would help ${quoted(category)} is left. Search for some, or take another category.`;
  return "You have answered or skipped every text that there is to teach. Apply your answers, or search for more texts.";
}

function say(words, isUrgent = false) {
  byId("status").textContent = words;
  byId("status").classList.toggle("urgent", isUrgent);
}

// While a button only waits, it keeps its look and its focus.
function showButtons() {
  for (const id of ["accept", "skip"]) {
    byId(id).disabled = !queue.draft;
    byId(id).ariaDisabled = String(!canAnswer());
  }
  byId("clear").disabled = !queue.draft;
  byId("clear").hidden = Boolean(queue.draft?.takesOne);
  byId("undo").disabled = !answerIds[currentView().mode].length;
  byId("undo").ariaDisabled = String(waiting > 0);
}
