// A card's labels while the person changes them.

export const KEYS = [..."1234567890"];
const LISTED_OF_MANY = 6;
const SENTIMENTS = ["negative", "neutral", "positive"];

export class Draft {
  // `state` is the review's, and `taken` the category that the person is teaching, if any.
  constructor(card, state, taken) {
    this.card = card;
    this.takesOne = state.closed && card.queue === "teach";
    this.sentiments = card.queue === "check" ? [...SENTIMENTS, "mixed"] : SENTIMENTS;
    const descriptions = new Map(state.categories.map(({ name, description }) => [name, description]));
    this.labels = card.suggestions.map((label) => ({ ...label, description: descriptions.get(label.category) ?? "" }));
    if (this.labels.length <= KEYS.length) {
      const names = [...descriptions.keys()];
      const place = (label) => names.indexOf(label.category);
      this.listed = [...this.labels].sort((first, second) => place(first) - place(second));
    } else {
      const needed = this.labels.filter((label) => label.applies || label.category === taken);
      const others = this.labels.filter((label) => !needed.includes(label));
      const room = Math.max(LISTED_OF_MANY - needed.length, 2);
      this.listed = [...needed, ...others.slice(0, room)];
    }
  }

  applied() {
    return this.listed.filter((label) => label.applies);
  }

  unlisted() {
    return this.labels.filter((label) => !this.listed.includes(label));
  }

  // A category that was not listed goes to the end, so that no key changes its meaning within a card.
  turnOn(label, sentiment = label.sentiment) {
    if (this.takesOne) this.clear();
    if (!this.listed.includes(label)) this.listed.push(label);
    label.applies = true;
    label.sentiment = sentiment;
  }

  toggle(label) {
    if (label.applies && !this.takesOne) label.applies = false;
    else this.turnOn(label);
  }

  cycleSentiment(label) {
    const next = this.sentiments.indexOf(label.sentiment) + 1;
    this.turnOn(label, this.sentiments[next % this.sentiments.length]);
  }

  clear() {
    for (const label of this.labels) label.applies = false;
  }

  answer() {
    return Object.fromEntries(this.applied().map((label) => [label.category, label.sentiment]));
  }
}
