// What the checked records say about the labels.

import { byId, counted, element, number, setText } from "./common.js";
import { onState } from "./state.js";

const percent = (share) => Math.round(100 * share);

onState((state) => {
  const rows = state.categories.map((category) => row(category.name, category));
  byId("measure-rows").replaceChildren(row("All categories", state), ...rows);
  byId("measures").hidden = !state.checked;
  setText("halve", progress(state));
});

function progress({ checked, checks_to_halve: more }) {
  if (!checked) return "Check some records, and each category's precision and recall appear here.";
  const basis = `From ${counted(checked, "checked record")}.`;
  return more ? `${basis} About ${number(more)} more would halve the intervals.` : basis;
}

function row(name, { precision, recall }) {
  return element("tr", {}, element("th", { scope: "row" }, element("bdi", {}, name)), cell(precision), cell(recall));
}

function cell(measure) {
  if (!measure) return element("td", {}, element("small", {}, "none yet"));
  const basis = `${percent(measure.low)}–${percent(measure.high)}%, of ${number(measure.count)}`;
  return element("td", {}, `${percent(measure.rate)}% `, element("small", {}, basis));
}
