// The notice about answers whose category is gone, in which the person says what it is called now.

import { post } from "./api.js";
import { byId, counted, element, hideProblem, quoted, showProblem } from "./common.js";
import { onState, refreshState } from "./state.js";

let shown;

onState((state) => {
  const lost = Object.entries(state.lost_names);
  const names = state.categories.map((category) => category.name);
  const content = JSON.stringify([lost, names]);
  if (content === shown) return; // Making the forms again would lose a choice that is half made.
  shown = content;
  byId("lost").hidden = !lost.length;
  byId("lost-names").replaceChildren(...lost.map(([old, count], index) => form(old, count, names, `lost-${index}`)));
});

function form(old, count, names, id) {
  const options = names.map((name) => new Option(name, name));
  const choice = element("select", { id, required: true }, new Option("Choose a category", ""), ...options);
  const label = element("label", { htmlFor: id }, `${quoted(old)}, in ${counted(count, "answer")}, is now`);
  const field = element("div", { className: "field" }, choice, element("button", { className: "action" }, "Save"));

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await post("rename", { old, new: choice.value });
      hideProblem();
    } catch (error) {
      showProblem("The new name was not saved.", error);
    }
    refreshState();
  }

  return element("form", { onsubmit }, label, field);
}
