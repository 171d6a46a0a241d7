if (data.pairs.length) {
  const kinds = [["B is faster", 1, COLOURS.win], ["within the noise", 0, COLOURS.none], ["B is slower", -1, COLOURS.loss]];
  const traces = kinds.map(([name, sign, color]) => {
    const own = data.pairs.filter((pair) => Math.sign(pair.shown - 1) === sign);
    return {
      name, x: own.map((pair) => pair.seconds), y: own.map((pair) => pair.gain), mode: "markers", hoverinfo: "text",
      text: own.map((pair) => `${asText(pair.label)}, threads: ${pair.threads}<br>${asRatio(pair.gain)}`), marker: { color, size: 8, opacity: 0.8 },
    };
  });
  const reach = 1.1 * data.pairs.reduce((most, pair) => Math.max(most, Math.abs(Math.log10(pair.gain))), 0.08);
  const tickvals = [-1, -0.5, 0, 0.5, 1].map((share) => 10 ** (share * reach / 1.1));
  draw(frame(document.getElementById("gains"), "Each problem's gain, by its time in A", 340), traces, {
    xaxis: { title: "time in A", type: "log", dtick: 1, tickformat: "~s", ticksuffix: "s" },
    yaxis: { title: "gain of B", type: "log", range: [-reach, reach], tickvals, ticktext: tickvals.map(asRatio) }, showlegend: true,
    shapes: [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1, line: { color: COLOURS.ink, width: 1 } }],
  });
}
