// Decompresses Plotly and the figures, and draws each plot when it approaches the viewport.
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
let figureLines; // JSON: each line is a figure, or an array of coordinates that traces refer to by index
const parseLine = (index) => JSON.parse(figureLines[index]);

async function decompressElement(id) {
  const binary = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// Each axis uses one notation: 1e+5 beside 1e+10, not 100,000. Plotly's ticks at 1 to 9 of a decade would overlap.
function buildAxis(settings = {}, values) {
  const defaults = { zeroline: false, automargin: true, minorloglabels: "complete", tickformat: ",~g" };
  if (settings.type !== "log") return { ...defaults, ...settings };
  const exponents = values.filter((value) => value > 0).map(Math.log10).sort((a, b) => a - b);
  const [low, high] = settings.range ?? [exponents[0], exponents.at(-1)];
  const ticks = high - low > 1 && high - low < 3 ? { dtick: "D2" } : { nticks: 7 };
  if (Math.max(-low, high) >= 6) ticks.tickformat = "~e";
  return { ...defaults, ...ticks, ...settings };
}

function drawPlot(plot) {
  const { data, layout } = parseLine(plot.dataset.figure);
  for (const trace of data) {
    for (const axis of "xy") if (axis in trace) trace[axis] = parseLine(trace[axis]);
  }
  Plotly.newPlot(plot, data, {
    ...layout,
    xaxis: buildAxis(layout.xaxis, data.flatMap((trace) => trace.x ?? [])),
    yaxis: buildAxis(layout.yaxis, data.flatMap((trace) => trace.y ?? [])),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12 },
    hoverlabel: { namelength: -1 },
    margin: { l: 8, r: 12, t: 8, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a touch drag must scroll the page
  }, { responsive: true, displayModeBar: false, doubleClick: "autosize" });
  plot.on("plotly_click", ({ points: [{ id }] }) => id && navigateTo(`#${id}`));
}

const isVisible = (plot) => !plot.closest("details:not([open]), [hidden]");
const plotObserver = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting && isVisible(entry.target))) {
    plotObserver.unobserve(target);
    drawPlot(target);
  }
}, { rootMargin: "600px" });

function observePlots(root) {
  if (!figureLines) return;
  for (const plot of queryAll(".plot:not(.js-plotly-plot)", root).filter(isVisible)) {
    plotObserver.unobserve(plot);
    plotObserver.observe(plot);
  }
}

// Printing includes every exhibit, at the paper's width. The handler must draw synchronously.
const openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint.push(...queryAll(".exhibit:not([open])"));
  openedForPrint.forEach((exhibit) => (exhibit.open = true));
  document.body.classList.add("printing");
  if (figureLines) queryAll(".plot").filter(isVisible).forEach(drawPlot);
});
addEventListener("afterprint", () => {
  openedForPrint.splice(0).forEach((exhibit) => (exhibit.open = false));
  document.body.classList.remove("printing");
  for (const plot of queryAll(".js-plotly-plot")) {
    Plotly.purge(plot);
    plot.classList.remove("js-plotly-plot");
  }
  observePlots(document);
});
document.addEventListener("toggle", (event) => observePlots(event.target), true);

Promise.all([decompressElement("plotly"), decompressElement("figures")]).then(([plotlySource, figuresText]) => {
  document.head.append(Object.assign(document.createElement("script"), { text: plotlySource }));
  figureLines = figuresText.split("\n");
  observePlots(document);
  document.body.dataset.ready = "";
});
