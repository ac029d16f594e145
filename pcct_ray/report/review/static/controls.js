// What the keys, and the taps and clicks on a card, do.

import { byId } from "./common.js";
import { KEYS } from "./draft.js";
import { setUpFinder } from "./finder.js";
import { accept, edit, queue, skip, undo } from "./queue.js";

const TYPING = 'textarea, select, input:is([type="text"], [type="search"])';
const LETTERS = new Map(Object.entries({ s: skip, u: undo, c: clear, f: () => byId("find").focus() }));

function clear() {
  if (!queue.draft?.takesOne) edit((draft) => draft.clear());
}

// Return what a key does here, if anything.
function actionOf(event) {
  if (event.key === "Escape") return () => byId("passage").focus();
  if (event.target.matches(TYPING)) return undefined;
  if (event.key === "Enter") return event.target.matches("button, a") ? undefined : accept;
  // A digit goes by its place on the keyboard, since Shift and some layouts change its character.
  const digit = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
  const label = queue.draft?.listed[KEYS.indexOf(digit)];
  if (label) return () => edit((draft) => (event.shiftKey ? draft.cycleSentiment(label) : draft.toggle(label)));
  const isLatin = /^[a-z]$/i.test(event.key);
  const letter = isLatin ? event.key : event.code.replace(/^Key/, "");
  return LETTERS.get(letter.toLowerCase());
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const action = actionOf(event);
  const isHeldOnButton = event.repeat && event.key === "Enter" && event.target.matches("button");
  if (action || isHeldOnButton) event.preventDefault();
  if (action && !event.repeat) action();
});

// A button that was clicked gives up the focus, so that Enter still accepts and does not press it again.
document.addEventListener("click", (event) => {
  const isByPointer = event.detail > 0;
  if (isByPointer && event.target.closest("button, a")) byId("passage").focus({ preventScroll: true });
});

byId("labels").addEventListener("change", ({ target }) => {
  edit((draft) => {
    const label = draft.listed[target.closest("li").dataset.index];
    if (target.name === "category") draft.toggle(label);
    else draft.turnOn(label, target.value);
  });
});

byId("accept").addEventListener("click", accept);
byId("skip").addEventListener("click", skip);
byId("undo").addEventListener("click", undo);
byId("clear").addEventListener("click", clear);
setUpFinder(
  () => queue.draft.unlisted(),
  (label) => edit((draft) => draft.turnOn(label)),
);
