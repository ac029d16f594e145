// The token, the mode and the filter live in the address's fragment, so that a reload or a second tab has them too.

export function currentView() {
  const values = new URLSearchParams(location.hash.slice(1));
  return {
    token: values.get("token") ?? "",
    mode: values.get("mode") === "check" ? "check" : "teach",
    category: values.get("category") ?? "",
    search: values.get("search") ?? "",
  };
}

export function changeAddress(changes) {
  const entries = Object.entries({ ...currentView(), ...changes }).filter(([, value]) => value !== "");
  history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
}
