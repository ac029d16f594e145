// Applying the answers: the button, its progress, and what changed.

import { post } from "./api.js";
import { byId, element, hideProblem, setText, showProblem } from "./common.js";
import { onState, refreshState, review } from "./state.js";

// The command prints what changed and then the findings, which would push that out of sight.
const CHANGES_BEGIN = /^The model (learned|has nothing new)/;

onState((state) => {
  const { status, lines } = state.apply;
  setText("apply-status", describe(state));
  byId("apply").disabled = status === "running" || !(state.has_unapplied || status === "failed");
  byId("apply-progress").hidden = status !== "running" || !review.isReachable;
  byId("new-report").hidden = status !== "done";
  showLines(lines);
});

byId("apply").addEventListener("click", async () => {
  byId("apply").disabled = true;
  try {
    await post("apply");
    hideProblem();
  } catch (error) {
    showProblem("Applying did not start.", error);
  }
  refreshState();
});

function describe({ apply, has_unapplied }) {
  if (apply.status === "running" && !review.isReachable) {
    return "The server does not answer. Run pcct review again, open its new address, and apply again.";
  }
  if (apply.status === "running") return "Applying. You can go on answering.";
  if (apply.status === "failed") return "Applying failed. Your answers and the earlier results are kept.";
  if (apply.status === "done") return has_unapplied ? "Applied. You have said more since." : "Applied.";
  if (has_unapplied) return "Your answers are saved. Apply them to train the model, label again and renew the report.";
  return "There is nothing new to apply.";
}

// Only new lines are added, so that a screen reader reads each once.
function showLines(lines) {
  const log = byId("apply-lines");
  log.hidden = !lines.length;
  const isContinued = [...log.children].every((shown, index) => shown.textContent === lines[index]);
  if (!isContinued) log.replaceChildren();
  const added = lines.slice(log.children.length);
  for (const line of added) {
    const isTableRow = /\S {2}/.test(line);
    log.append(element("p", { className: isTableRow ? "table-row" : "" }, line));
  }
  const changes = log.children[lines.findLastIndex((line) => CHANGES_BEGIN.test(line))];
  if (added.length) log.scrollTop = changes?.offsetTop ?? log.scrollHeight;
}
