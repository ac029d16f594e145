// Opening the review that the address names.

import "./accuracy.js";
import "./apply.js";
import "./controls.js";
import "./lost-names.js";
import { changeAddress, currentView } from "./address.js";
import { get } from "./api.js";
import { byId, hideProblem, showProblem } from "./common.js";
import { inTurn, queue, restart } from "./queue.js";
import { loadState, refreshState, review } from "./state.js";
import { showView } from "./view.js";

async function open() {
  try {
    const [reportAddress] = await Promise.all([get("report-address"), loadState()]);
    byId("report").href = reportAddress;
    byId("new-report").href = reportAddress;
  } catch (error) {
    showProblem("The review could not be opened.", error, () => inTurn(open));
    return;
  }
  const { title, categories } = review.state;
  document.title = `Review ${title}`;
  byId("title").textContent = title;
  byId("report").hidden = false;
  byId("review").hidden = false;
  hideProblem();
  // The address of a new server on the same port loads no new page, so an answer that was not saved is still here.
  if (queue.unsaved) changeAddress({ ...queue.unsaved.view, token: currentView().token });
  if (!categories.some(({ name }) => name === currentView().category)) changeAddress({ category: "" });
  showView();
  await restart();
}

window.addEventListener("hashchange", () => inTurn(open));
window.addEventListener("focus", refreshState); // Another tab may have answered meanwhile.
inTurn(open);
