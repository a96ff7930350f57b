// Hides the findings, cases and exhibits that do not match the filter form.
const filterInputs = queryAll(".filters [name]");
const inputsByName = Object.fromEntries(filterInputs.map((input) => [input.name, input]));

// "Figs. 8 and 10" becomes "figure8 figure10", and "Tables 3 to 5" becomes "table3 table4 table5".
function normalizeText(text) {
  const reference = /\b(fig(?:ure)?|tab(?:le)?)s?\.?\s*(\d+[a-z]?(?:\s*(?:,|and|&|to|-|–)\s*\d+[a-z]?\b)*)/g;
  const expandRange = (_, first, last) =>
    Array.from({ length: Math.min(last - first + 1, 100) }, (_, offset) => +first + offset).join(",");
  return text.toLowerCase().replace(reference, (_, kind, numbers) =>
    numbers.replace(/(\d+)\s*(?:to|-|–)\s*(\d+)/g, expandRange).match(/\d+[a-z]?/g)
      ?.map((number) => (kind[0] === "f" ? "figure" : "table") + number).join(" ") ?? "");
}

// A number must match completely, so that "F1" does not match F13.
function buildPattern(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp((/^\d/.test(word) ? "(?<!\\d)" : "") + escaped + (/\d$/.test(word) ? "(?!\\d)" : ""));
}

const getKeywords = (element) => (element.normalizedKeywords ??= normalizeText(element.dataset.keywords));
const matchesSelect = (name, value) => !inputsByName[name].value || inputsByName[name].value === value;

function applyFilters() {
  const patterns = normalizeText(inputsByName.q.value).split(/\s+/).filter(Boolean).map(buildPattern);
  const matchesSearch = (...elements) =>
    patterns.every((pattern) => elements.some((element) => pattern.test(getKeywords(element))));
  for (const entry of queryAll(".finding, .exhibit")) {
    const cases = queryAll(".case", entry);
    const hiddenIds = new Set();
    for (const element of cases) {
      element.hidden = !(matchesSelect("verdict", element.dataset.verdict) && matchesSearch(entry, element));
      if (element.hidden) hiddenIds.add(element.id);
    }
    for (const chip of queryAll(".chip", entry)) chip.hidden = hiddenIds.has(chip.hash.slice(1));
    const hasMatch = cases.length ? hiddenIds.size < cases.length : !inputsByName.verdict.value && matchesSearch(entry);
    const paper = entry.closest("section").dataset.paper;
    entry.hidden = !(hasMatch && matchesSelect("status", entry.dataset.status) && matchesSelect("paper", paper));
  }
  for (const group of queryAll("main section, .exhibits")) {
    group.hidden = !group.querySelector(":is(.finding, .exhibit):not([hidden])");
  }
  document.getElementById("no-matches").hidden = queryAll("main section:not([hidden])").length > 0;
}

function setFilters(queryString) {
  const parameters = new URLSearchParams(queryString);
  if (filterInputs.every((input) => input.value === (parameters.get(input.name) ?? ""))) return;
  filterInputs.forEach((input) => (input.value = parameters.get(input.name) ?? ""));
  applyFilters();
}

function buildQueryString() {
  const activeInputs = filterInputs.filter((input) => input.value);
  const parameters = new URLSearchParams(activeInputs.map((input) => [input.name, input.value]));
  return parameters.size ? `?${parameters}` : "";
}
