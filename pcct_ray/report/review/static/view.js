// Choosing the mode and what to teach, and describing the category that was taken.

import { changeAddress, currentView } from "./address.js";
import { post } from "./api.js";
import { byId, hideProblem, number, quoted, setText, showProblem } from "./common.js";
import { inTurn, restart } from "./queue.js";
import { onState, refreshState, review } from "./state.js";

let describedCategory;

// Make the page's controls show what the address says.
export function showView() {
  const { mode, category, search } = currentView();
  byId("teach").ariaPressed = String(mode === "teach");
  byId("check").ariaPressed = String(mode === "check");
  byId("choose").hidden = mode !== "teach";
  byId("accuracy").hidden = mode !== "check";
  byId("category").value = category;
  byId("search").value = search;

  const conditions = [];
  if (category) conditions.push(`that would help ${quoted(category)}`);
  if (search) conditions.push(`with ${quoted(search)}`);
  byId("filter").hidden = mode !== "teach" || !conditions.length;
  byId("filter-words").textContent = `Only texts ${conditions.join(", ")}`;

  byId("describe").hidden = !category;
  if (category !== describedCategory) {
    describedCategory = category;
    byId("description").value = review.state.categories.find(({ name }) => name === category)?.description ?? "";
    setText("described", "");
  }
}

function changeView(changes) {
  inTurn(() => {
    changeAddress(changes);
    showView();
    return restart();
  });
}

onState((state) => {
  setText("taught", `${number(state.taught)} taught`);
  setText("checked", `${number(state.checked)} checked`);
  const options = state.categories.map(({ name, taught }) => new Option(`${name} (${number(taught)} taught)`, name));
  options.unshift(new Option("Whatever helps most", ""));
  const select = byId("category");
  const isSame = options.length === select.length && options.every((option, index) => option.isEqualNode(select[index]));
  if (isSame) return; // Replacing them would close the list under someone who is choosing.
  select.replaceChildren(...options);
  select.value = currentView().category;
});

byId("teach").addEventListener("click", () => changeView({ mode: "teach" }));
byId("check").addEventListener("click", () => changeView({ mode: "check" }));
byId("unfilter").addEventListener("click", () => changeView({ category: "", search: "" }));

// The arrow keys change a closed list at each step, so it keeps the focus unless a pointer opened it.
let isChosenByPointer = false;
byId("category").addEventListener("pointerdown", () => (isChosenByPointer = true));
byId("category").addEventListener("keydown", () => (isChosenByPointer = false));
byId("category").addEventListener("change", ({ target }) => {
  if (isChosenByPointer) target.blur();
  changeView({ category: target.value });
});

byId("search-form").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("search").blur();
  changeView({ search: byId("search").value.trim() });
});

byId("description").addEventListener("input", () => setText("described", ""));
byId("describe").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await post("describe", { category: describedCategory, description: byId("description").value.trim() });
    hideProblem();
    setText("described", "Saved.");
  } catch (error) {
    showProblem("The description was not saved.", error);
  }
  refreshState();
});
