const CAUSES = { compile: "did not compile", crash: "crashed", timeout: "did not end", wrong: "gave a wrong answer" };
const storedText = (indices) => indices.map((index) => data.lines[index]).join("\n");

// A trial's time is its ratio to the default, from interleaved rounds, so the machine's drift is not in it.
function drawProgress(chart, trials, defaultSeconds) {
  const [unit, size] = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]].find(([, size]) => defaultSeconds >= size) ?? ["ns", 1e-9];
  const usual = defaultSeconds ? defaultSeconds / size : 1;
  const x = trials.map((trial) => trial.number), y = trials.map((trial) => trial.ratio * usual);
  let least = Infinity;
  const best = y.map((time) => (least = Math.min(least, time)));
  const top = Math.min(extremes(y)[1], 1.6 * usual), margin = Math.max(top - least, 0.05 * usual) / 12;
  draw(chart, [
    { ...roof([0.5, x.at(-1) + 0.5], [usual, usual], COLOURS.none, "dot"), name: "default", showlegend: true },
    { name: "best so far", x, y: best, mode: "lines", line: { shape: "hv", color: COLOURS.win }, hoverinfo: "skip" },
    { name: "trial", x, y: y.map((time) => Math.min(time, top)), mode: "markers", hoverinfo: "text",
      text: trials.map((trial, i) => `${asText(trial.description)}<br>${threeDigits(y[i])} ${defaultSeconds ? unit : ""}`),
      marker: { color: COLOURS.none, size: 6, symbol: y.map((time) => (time > top ? "triangle-up" : "circle")) } },
  ], {
    xaxis: { title: "trial", dtick: x.length < 8 ? 1 : undefined }, showlegend: true,
    yaxis: { title: defaultSeconds ? unit : "relative time", range: [least - margin, Math.max(top, usual) + margin] },
  });
}

function landscapeOf(trials) {
  const distinct = (key) => [...new Set(trials.map((trial) => trial[key]))].sort(new Intl.Collator("en", { numeric: true }).compare);
  const tiles = distinct("tile"), widths = distinct("bits");
  const gains = tiles.map(() => widths.map(() => null));
  for (const trial of trials) {
    const line = gains[tiles.indexOf(trial.tile)], column = widths.indexOf(trial.bits);
    line[column] = Math.max(line[column], 1 / trial.ratio);
  }
  return [tiles, widths.map((bits) => (bits ? `${bits} bits` : "any width")), gains];
}

function drawImportance(chart, importance) {
  const shares = Object.values(importance), places = shares.map((_, index) => index);
  draw(chart, [{
    type: "bar", orientation: "h", x: shares, y: places, marker: { color: COLOURS.win }, hoverinfo: "skip",
    texttemplate: "%{x:.0%}", textposition: "outside", cliponaxis: false,
  }], {
    xaxis: { title: "share of the variance in time", tickformat: ".0%", range: [0, 1.15] },
    yaxis: { tickvals: places, ticktext: Object.keys(importance).map((name) => `${asText(name)} `), autorange: "reversed", showgrid: false },
  });
}

function unfold(details) {
  const problem = data.problems[details.dataset.index], body = element(details, "div", "", "search");
  const trials = problem.trials.map(([number, ratio, tile, bits, description]) => ({ number, ratio, tile, bits, description }));
  element(element(body, "p"), "code", JSON.stringify(problem.entry));
  element(element(body, "p", "Winner: ", "note"), "code", problem.variant);
  if (trials.length) {
    const charts = element(body, "div", "", "charts"), landscape = landscapeOf(trials), count = Object.keys(problem.importance).length;
    const progress = frame(charts, "Best time against trials", 280);
    const tiles = frame(charts, "Tile against SIMD width: best speed-up over the default", gridHeight(landscape[0]));
    if (count) drawImportance(frame(charts, "Which parameters mattered", 58 + 25 * count), problem.importance);
    else element(body, "p", "There were too few trials to tell which parameters mattered.", "note");
    drawProgress(progress, trials, problem.defaultSeconds);
    drawRatios(tiles, ...landscape, 2);
  } else {
    element(body, "p", "No trial was timed.", "note");
  }
  for (const { status, detail, variants } of problem.failures) {
    element(body, "h3", `${variants.length} ${variants.length > 1 ? "trials" : "trial"} ${CAUSES[status]}`, "loss");
    element(body, "pre", `${storedText(detail)}\n\n${variants.join("\n")}`.trim());
  }
  const source = data.sources[problem.source];
  element(body, "h3", source ? `The winner's source, ${problem.source}` : "The winner's source is not in the folder.");
  if (source) element(body, "pre", storedText(source));
}

for (const details of document.querySelectorAll("#searches > details")) {
  details.addEventListener("toggle", () => unfold(details), { once: true });
  if (details.open) details.dispatchEvent(new Event("toggle")); // opened while the page was loading
}

function openTarget(id) {
  const details = document.getElementById(id);
  if (details?.matches("details")) details.open = true;
}
document.getElementById("problems").addEventListener("click", (event) => {
  if (event.target.matches("a")) openTarget(event.target.hash.slice(1));
});
openTarget(location.hash.slice(1));
