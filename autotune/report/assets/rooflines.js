const LEVELS = { l1: "L1", l2: "L2", l3: "L3", memory: "memory" };

// The axes span all thread counts and all problems, so that any two charts can be compared by eye.
const allPeaks = data.rooflines.map(({ peaks }) => peaks).filter(Boolean);
const allPoints = data.rooflines.flatMap(({ points }) => points);
const isArithmetic = (point) => point.flops > 0;
const isMoving = (point) => !point.flops;

function logAxis(title, low, high, more) {
  const range = [Math.log10(low), Math.log10(high)], steps = high / low > 200 ? [1] : [1, 2, 5], tickvals = [];
  for (let power = Math.floor(range[0]); power <= range[1]; power++) tickvals.push(...steps.map((step) => step * 10 ** power));
  return { title, type: "log", range, tickvals, tickformat: "~g", ...more };
}

function caption(x, y, text, colour, more) {
  return { x: Math.log10(x), y: Math.log10(y), text, showarrow: false, xanchor: "right", yanchor: "bottom", font: { size: 11, color: colour }, ...more };
}

function dots(points, x, y, unit) {
  const place = (point) => ({ x: x(point), y: y(point), lines: [point.label, `${threeDigits(y(point))} ${unit}`], link: `#search-${point.index}` });
  return [["float32", false, COLOURS.win, "circle"], ["integers", true, COLOURS.integer, "diamond"]].map(([name, integer, color, symbol]) =>
    markers(name, points.filter((point) => point.integer === integer).map(place), { color, symbol, size: 8, opacity: 0.7, line: { color: "white", width: 1 } }));
}

function plotArithmetic(peaks, points) {
  const intensity = (point) => point.flops / point.bytes, speed = (point) => point.flops / point.seconds / 1e9;
  const topOf = (each) => Math.max(each.flops, each.integer_ops) / 1e9, top = topOf(peaks), all = allPoints.filter(isArithmetic);
  const ceilings = [["float32", peaks.flops / 1e9, "GFLOP/s", COLOURS.win], ["int8", peaks.integer_ops / 1e9, "GOP/s", COLOURS.integer],
    ["int16", all.some((point) => point.label.endsWith(" int16")) ? peaks.int16_ops / 1e9 : 0, "GOP/s", COLOURS.integer]]
    .filter(([, peak]) => peak > 0);
  const [least, most] = extremes([0.2, 100, ...all.map(intensity)]), left = least / 2, right = most * 3;
  const [slowest, fastest] = extremes([...allPeaks.flatMap((each) => [topOf(each), topOf(each) / 40]), ...all.map(speed)]);
  const traces = [], annotations = [];
  for (const [level, bytes] of Object.entries(peaks.bandwidth)) {
    const rate = bytes / 1e9, shade = ["#1c2330", "#5c6675", "#8b94a2", "#b5bcc7"][traces.length % 4];
    traces.push({ ...line([left, top / rate], [left * rate, top], shade, ["solid", "dash", "dot", "solid"][traces.length % 4]),
      name: `${LEVELS[level] ?? asText(level)} ${threeDigits(rate)} GB/s`, showlegend: true });
  }
  const widest = Math.max(...Object.values(peaks.bandwidth)) / 1e9;
  for (const [name, peak, unit, colour] of ceilings) {
    traces.push(line([peak / widest, right], [peak, peak], colour));
    annotations.push(caption(peak / widest, peak, `${name} ${threeDigits(peak)} ${unit}`, colour, { xanchor: "left", xshift: 14 }));
  }
  return [[...traces, ...dots(points, intensity, speed, "billion operations a second")], {
    xaxis: logAxis("operations for each byte", left, right), yaxis: logAxis("GFLOP/s or GOP/s", slowest / 1.5, fastest * 1.8),
    annotations, showlegend: true,
  }];
}

// Work without arithmetic has no place on a roofline, so it is drawn against the level that holds it.
function plotBandwidth(peaks, points) {
  const speed = (point) => point.bytes / point.seconds / 1e9, all = allPoints.filter(isMoving);
  const [least, most] = extremes([...allPeaks.flatMap((each) => Object.values(each.capacity)), ...all.map((point) => point.bytes)]);
  const left = least / 6, right = most * 12, traces = [], annotations = [];
  let from = left;
  for (const [level, bytes] of Object.entries(peaks.bandwidth)) {
    const to = peaks.capacity[level] ?? right, rate = bytes / 1e9;
    if (to <= from) continue;
    traces.push(line([from, to], [rate, rate], "#5c6675"));
    annotations.push(caption(to, rate, LEVELS[level] ?? asText(level), "#5c6675"));
    from = to;
  }
  const [slowest, fastest] = extremes([...allPeaks.flatMap((each) => Object.values(each.bandwidth)).map((bytes) => bytes / 1e9), ...all.map(speed)]);
  return [[...traces, ...dots(points, (point) => point.bytes, speed, "GB/s")], {
    xaxis: logAxis("bytes read and written", left, right, { tickformat: "~s" }),
    yaxis: logAxis("GB/s", slowest / 1.5, fastest * 1.8), annotations, showlegend: true,
  }];
}

onView(() => {
  const parent = document.getElementById("rooflines"), shown = shownProblems();
  const chosen = data.rooflines.filter(({ threads }) => isChosen(threads));
  removeCharts(parent);
  for (const [title, belongs, plot] of [["Arithmetic", isArithmetic, plotArithmetic], ["Elementwise work, means and pools", isMoving, plotBandwidth]]) {
    for (const { threads, peaks, points } of chosen) {
      const own = points.filter((point) => belongs(point) && shown.has(point.index));
      if (peaks && own.length) pointChart(parent, `${title}, ${asThreads(threads)}`, 400, () => plot(peaks, own));
    }
  }
  for (const { threads } of chosen.filter(({ peaks }) => !peaks)) {
    element(parent, "p", `The machine's peaks were not measured on ${asThreads(threads)}.`, "note");
  }
  if (!parent.children.length) element(parent, "p", "No timed problem is shown.", "note");
});
