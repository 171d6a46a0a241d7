const LEVELS = { l1: "L1", l2: "L2", l3: "L3", memory: "memory" };

const roof = (x, y, colour, dash) => ({ x, y, mode: "lines", line: { color: colour, width: 1.5, dash }, hoverinfo: "skip", showlegend: false });
const extremes = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];

function logAxis(title, low, high, more) {
  const range = [Math.log10(low), Math.log10(high)], steps = high / low > 200 ? [1] : [1, 2, 5], tickvals = [];
  for (let power = Math.floor(range[0]); power <= range[1]; power++) tickvals.push(...steps.map((step) => step * 10 ** power));
  return { title, type: "log", range, tickvals, tickformat: "~g", ...more };
}

function caption(x, y, text, colour, more) {
  return { x: Math.log10(x), y: Math.log10(y), text, showarrow: false, xanchor: "right", yanchor: "bottom", font: { size: 11, color: colour }, ...more };
}

function dots(points, x, y, unit) {
  return [["float32", false, COLOURS.win, "circle"], ["int8", true, COLOURS.integer, "diamond"]].map(([name, integer, color, symbol]) => {
    const own = points.filter((point) => point.integer === integer);
    return {
      name, x: own.map(x), y: own.map(y), mode: "markers", hoverinfo: "text",
      text: own.map((point) => `${asText(point.label)}<br>${threeDigits(y(point))} ${unit}`),
      marker: { color, symbol, size: 8, opacity: 0.7, line: { color: "white", width: 1 } },
    };
  });
}

function drawArithmetic(chart, peaks, points) {
  const intensity = (point) => point.flops / point.bytes, speed = (point) => point.flops / point.seconds / 1e9;
  const ceilings = [["float32", peaks.flops / 1e9, "GFLOP/s", COLOURS.win], ["int8", peaks.integer_ops / 1e9, "GOP/s", COLOURS.integer]]
    .filter(([, peak]) => peak > 0);
  const top = Math.max(...ceilings.map(([, peak]) => peak));
  const [least, most] = extremes([0.2, 100, ...points.map(intensity)]), left = least / 2, right = most * 3;
  const [slowest, fastest] = extremes([top, top / 40, ...points.map(speed)]);
  const traces = [], annotations = [];
  for (const [level, bytes] of Object.entries(peaks.bandwidth)) {
    const rate = bytes / 1e9, shade = ["#1c2330", "#5c6675", "#8b94a2", "#b5bcc7"][traces.length % 4];
    traces.push({ ...roof([left, top / rate], [left * rate, top], shade, ["solid", "dash", "dot", "solid"][traces.length % 4]),
      name: `${LEVELS[level] ?? asText(level)} ${threeDigits(rate)} GB/s`, showlegend: true });
  }
  const widest = Math.max(...Object.values(peaks.bandwidth)) / 1e9;
  for (const [name, peak, unit, colour] of ceilings) {
    traces.push(roof([peak / widest, right], [peak, peak], colour));
    annotations.push(caption(peak / widest, peak, `${name} ${threeDigits(peak)} ${unit}`, colour, { xanchor: "left", xshift: 14 }));
  }
  draw(chart, [...traces, ...dots(points, intensity, speed, "billion operations a second")], {
    xaxis: logAxis("operations for each byte", left, right), yaxis: logAxis("GFLOP/s or GOP/s", slowest / 1.5, fastest * 1.8),
    annotations, showlegend: true,
  });
}

// Work without arithmetic has no place on a roofline, so it is drawn against the level that holds it.
function drawBandwidth(chart, peaks, points) {
  const speed = (point) => point.bytes / point.seconds / 1e9;
  const [least, most] = extremes([...Object.values(peaks.capacity), ...points.map((point) => point.bytes)]);
  const left = least / 6, right = most * 12, traces = [], annotations = [];
  let from = left;
  for (const [level, bytes] of Object.entries(peaks.bandwidth)) {
    const to = peaks.capacity[level] ?? right, rate = bytes / 1e9;
    if (to <= from) continue;
    traces.push(roof([from, to], [rate, rate], "#5c6675"));
    annotations.push(caption(to, rate, LEVELS[level] ?? asText(level), "#5c6675"));
    from = to;
  }
  const [slowest, fastest] = extremes([...traces.map((trace) => trace.y[0]), ...points.map(speed)]);
  draw(chart, [...traces, ...dots(points, (point) => point.bytes, speed, "GB/s")], {
    xaxis: logAxis("bytes read and written", left, right, { tickformat: "~s" }),
    yaxis: logAxis("GB/s", slowest / 1.5, fastest * 1.8), annotations, showlegend: true,
  });
}

for (const { title, peaks, points } of data.rooflines) {
  const parent = document.getElementById("rooflines");
  const arithmetic = frame(parent, `Arithmetic, ${title}`, 400);
  whenNear(arithmetic, () => drawArithmetic(arithmetic, peaks, points.filter((point) => point.flops)));
  const moving = points.filter((point) => !point.flops);
  if (!moving.length) continue;
  const bandwidth = frame(parent, `Elementwise work, means and pools, ${title}`, 400);
  whenNear(bandwidth, () => drawBandwidth(bandwidth, peaks, moving));
}
