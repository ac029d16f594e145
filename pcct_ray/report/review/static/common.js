// What the other scripts share. Text from the server or the address only ever enters the page as a text node.

export const byId = (id) => document.getElementById(id);
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
// The isolates keep a name that is written from right to left from reordering the sentence around it.
export const quoted = (text) => `“\u2068${text}\u2069”`;

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// Setting the same text again would make a screen reader repeat it.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Say what did not happen, and what to do about it. With `retry`, offer a button that calls it.
export function showProblem(consequence, error, retry) {
  byId("consequence").textContent = consequence;
  byId("remedy").textContent = error.message;
  byId("retry").hidden = !retry;
  byId("retry").onclick = retry;
  byId("problem").hidden = false;
}

export function hideProblem() {
  byId("problem").hidden = true;
}
