function plotGains(pairs) {
  const kinds = [["B is faster", 1, COLOURS.win], ["within the noise", 0, COLOURS.none], ["B is slower", -1, COLOURS.loss]];
  const place = (pair) => ({ x: pair.seconds, y: pair.ratio, lines: [pair.label, `${asRatio(pair.ratio)} ${asNoise(pair.noise)} on ${asThreads(pair.threads)}`] });
  const traces = kinds.map(([name, sign, color]) =>
    markers(name, pairs.filter((pair) => (pair.isNoise ? 0 : Math.sign(pair.ratio - 1)) === sign).map(place), { color, size: 8, opacity: 0.8 }));
  const reach = 1.1 * pairs.reduce((most, pair) => Math.max(most, Math.abs(Math.log10(pair.ratio))), 0.08);
  const tickvals = [-1, -0.5, 0, 0.5, 1].map((share) => 10 ** (share * reach / 1.1));
  return [traces, {
    xaxis: { title: "time in A", type: "log", dtick: 1, tickformat: "~s", ticksuffix: "s" },
    yaxis: { title: "gain of B", type: "log", range: [-reach, reach], tickvals, ticktext: tickvals.map(asRatio) }, showlegend: true,
    shapes: [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1, line: { color: COLOURS.ink, width: 1 } }],
  }];
}

onView(() => {
  const parent = document.getElementById("gains"), shown = shownProblems();
  const pairs = data.pairs.filter((pair) => shown.has(pair.index));
  removeCharts(parent);
  if (pairs.length) pointChart(parent, "Each problem's gain, by its time in A", 300, () => plotGains(pairs));
});
