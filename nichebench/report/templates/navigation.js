// Stores the filters and the link target in the URL, and the ids of the open elements in the history entry.
function saveState() {
  const open = queryAll("details[id][open]").map((element) => element.id);
  history.replaceState({ open }, "", location.pathname + buildQueryString() + location.hash);
}

function showTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) setFilters("");
  for (let node = target; node; node = node.parentElement) if (node.matches("details")) node.open = true;
  target.scrollIntoView();
}

function navigateTo(url) {
  saveState();
  history.pushState(null, "", url);
  restoreState();
}

function restoreState() {
  setFilters(location.search);
  if (history.state) {
    const openIds = new Set(history.state.open);
    queryAll("details[id]").forEach((element) => element.toggleAttribute("open", openIds.has(element.id)));
  } else {
    showTarget(location.hash);
    saveState();
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"], a[href^="?"]');
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    navigateTo(link.href);
  } else if (event.target.closest("summary")) {
    setTimeout(saveState); // after the element has toggled
  }
});
for (const input of filterInputs) {
  input.addEventListener("input", () => {
    applyFilters();
    saveState();
  });
}
addEventListener("popstate", restoreState);
restoreState();
