// The reader's subject on the page of preferences. reader.js says what a subject provides.

function prefers(preference, winner, loser) {
  return (!winner || preference.winner === winner) && (!loser || preference.loser === loser);
}

const subject = {
  noun: "preference",

  read([source, row, [before, sentences, after], winner, loser, category]) {
    const preference = { source, row, winner, loser, category };
    const passages = [{ text: before }, { text: sentences, states: preference }, { text: after }];
    return { ...preference, passages: passages.filter((passage) => passage.text) };
  },

  matches(preference, { entity, rival, outcome, category }) {
    const isWon = outcome !== "lost" && prefers(preference, entity, rival);
    const isLost = outcome !== "won" && prefers(preference, rival, entity);
    return (isWon || isLost) && (!category || preference.category === category);
  },

  breakdown(found) {
    return found.length ? `They prefer ${commonest(found.map((preference) => preference.winner))}.` : "";
  },

  about() {
    return [];
  },

  shade({ states }, { entity }) {
    if (!states) return "";
    return states.loser === entity ? "negative" : "positive";
  },

  labels({ states }, view) {
    if (!states) return [];
    const topic = states.category && `, on ${states.category}`;
    return [{ text: `${states.winner} over ${states.loser}${topic}`, shade: subject.shade({ states }, view) }];
  },

  cells({ winner, loser, category }) {
    return Object.entries({ winner, loser, category });
  },
};
