// The assignments of precisions: each one's speed-up against its error.

// A log axis has no place for 0 or infinity, so this one is linear in the exponent, with a tick for each beyond its ends.
function errorAxis(title, errors) {
  const powers = errors.filter(Boolean).map(Math.log10);
  const [least, most] = powers.length ? extremes(powers) : [-3, -3];
  const step = Math.max(1, Math.ceil((Math.ceil(most) - Math.floor(least)) / 5));
  const low = Math.floor(least), high = low + step * Math.ceil((most - low) / step);
  const place = (error) => (error === null ? high + step : error ? Math.log10(error) : low - step);
  const ticks = errors.includes(0) ? [[place(0), "0"]] : [];
  for (let power = low; powers.length && power <= high; power += step) ticks.push([power, (10 ** power).toExponential(0)]);
  if (errors.includes(null)) ticks.push([place(null), "∞"]);
  const tickvals = ticks.map(([at]) => at), range = [tickvals[0] - step / 3, tickvals.at(-1) + step / 3];
  return [place, { title, range, tickvals, ticktext: ticks.map(([, text]) => text) }];
}

function plotAssignments({ measure, tolerance, assignments }) {
  const errors = [...assignments.map(({ error }) => error), tolerance].filter(Boolean).map(({ value }) => value);
  const [place, xaxis] = errorAxis(measure, errors);
  const points = (belongs) => assignments.filter(belongs).map(({ speedup, error, layers, isChosen }) => ({
    x: place(error.value), y: speedup, lines: [`${isChosen ? "Chosen: " : ""}${asRatio(speedup)}, error ${error.text}`, ...layers],
  }));
  const front = points((each) => each.isOnFront).sort((a, b) => a.x - b.x);
  const stairs = line(front.map(({ x }) => x), front.map(({ y }) => y), COLOURS.win);
  stairs.line.shape = "hv"; // nothing was measured between two points
  const traces = [
    stairs,
    markers("others", points((each) => !each.isOnFront && !each.isChosen), { color: COLOURS.none, size: 6 }),
    markers("Pareto front", points((each) => each.isOnFront && !each.isChosen), { color: COLOURS.win, size: 8 }),
    markers("chosen", points((each) => each.isChosen), { ...MARKERS.winner, color: COLOURS.ink, size: 17 }),
  ];
  const limit = tolerance && place(tolerance.value);
  const shapes = tolerance ? [{
    type: "line", x0: limit, x1: limit, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: COLOURS.loss, width: 1.5, dash: "dash" },
    name: `tolerance ${tolerance.text}`, showlegend: true,
  }] : [];
  return [traces, { xaxis, yaxis: { title: "speed-up over float32", ticksuffix: "×" }, shapes, showlegend: true }];
}

if (data.precisions) {
  pointChart(document.getElementById("assignments"), "Speed against error", 400, () => plotAssignments(data.precisions));
}
