// The charts of one search. `marked` gives the numbers of the default's and the winner's trial.
const MARKERS = {
  default: { symbol: "square-open", size: 14, color: COLOURS.ink, line: { width: 2 } },
  winner: { symbol: "star", size: 13, color: COLOURS.win, line: { color: "white", width: 1 } },
};

// A trial's time is its ratio to the default, from interleaved rounds, so the machine's drift is not in it.
function plotProgress(trials, marked, defaultSeconds) {
  const [unit, size] = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]].find(([, size]) => defaultSeconds >= size) ?? ["ns", 1e-9];
  const usual = defaultSeconds ? defaultSeconds / size : 1;
  const x = trials.map((trial) => trial.number), times = trials.map((trial) => trial.ratio * usual);
  let least = Infinity;
  const best = times.map((time) => (least = Math.min(least, time)));
  const top = Math.min(extremes(times)[1], 1.6 * usual), margin = Math.max(top - least, 0.05 * usual) / 12;
  const points = trials.map((trial, i) => ({
    x: trial.number, y: Math.min(times[i], top),
    lines: [`Trial ${trial.number}: ${threeDigits(times[i])} ${defaultSeconds ? unit : ""}`, trial.description],
  }));
  const marks = Object.entries(marked).flatMap(([role, number]) => points.filter((point) => point.x === number).map((point) =>
    ({ name: `${role}, trial ${number}`, x: [point.x], y: [point.y], mode: "markers", marker: MARKERS[role], hoverinfo: "skip" })));
  const symbol = times.map((time) => (time > top ? "triangle-up" : "circle"));
  return [[
    ...(defaultSeconds ? [line([0.5, x.at(-1) + 0.5], [usual, usual], COLOURS.none, "dot")] : []),
    { name: "best score so far", x, y: best, mode: "lines", line: { shape: "hv", color: COLOURS.win, width: 1 }, hoverinfo: "skip", legendrank: 2000 },
    { ...markers("trial", points, { color: COLOURS.none, size: 6, symbol }), showlegend: false },
    ...marks,
  ], {
    xaxis: { title: "trial", dtick: x.length < 8 ? 1 : undefined }, showlegend: true,
    yaxis: { title: defaultSeconds ? unit : "relative time", range: [least - margin, Math.max(top, usual) + margin] },
  }];
}

function drawTiles(parent, trials, marked) {
  const distinct = (key) => [...new Set(trials.map((trial) => trial[key]))].sort(new Intl.Collator("en", { numeric: true }).compare);
  const tiles = distinct("tile"), widths = distinct("bits");
  const cells = tiles.map(() => widths.map(() => ({ ratio: 0, marks: [] })));
  for (const trial of trials) {
    const cell = cells[tiles.indexOf(trial.tile)][widths.indexOf(trial.bits)];
    cell.ratio = Math.max(cell.ratio, 1 / trial.ratio);
    cell.marks.push(...Object.keys(marked).filter((role) => marked[role] === trial.number));
  }
  drawGrid(parent, tiles, widths.map((bits) => (bits ? `${bits} bits` : "any width")), cells, 2);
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
