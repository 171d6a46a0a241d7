// Charts whose points have names, which both the pointer and the keyboard reach.

// Each point has `x`, `y` and the `lines` of its label, and may have a `link` within the page.
function markers(name, points, marker) {
  return {
    name, marker, mode: "markers", hoverinfo: "text", customdata: points,
    x: points.map((point) => point.x), y: points.map((point) => point.y),
    text: points.map((point) => point.lines.map(asText).join("<br>")),
  };
}

// `plot` returns the traces and the layout.
function pointChart(parent, title, height, plot) {
  const chart = Object.assign(frame(parent, title, height), { tabIndex: 0, role: "application", ariaLabel: title });
  const spoken = element(chart.parentElement, "output", "", "spoken");
  const follow = (point) => point?.link && goTo(point.link);
  let places, current = -1;

  function drawOnce() {
    if (places || !chart.isConnected) return;
    const [traces, layout] = plot();
    places = traces
      .flatMap((trace, curveNumber) => (trace.customdata ?? []).map((point, pointNumber) => ({ point, curveNumber, pointNumber })))
      .sort((a, b) => a.point.x - b.point.x);
    draw(chart, traces, layout);
    chart.on("plotly_click", ({ points }) => follow(points[0].customdata));
    chart.on("plotly_hover", ({ points }) => chart.classList.toggle("on-link", Boolean(points[0].customdata.link)));
    chart.on("plotly_unhover", () => chart.classList.remove("on-link"));
  }

  function step(by) {
    current = Math.max(0, Math.min(places.length - 1, current + by));
    const { point, ...place } = places[current];
    Plotly.Fx.hover(chart, [place]);
    spoken.value = point.lines.join(", ");
  }

  chart.addEventListener("keydown", (event) => {
    drawOnce();
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.altKey || event.metaKey || !places.length || !(by || event.key === "Enter")) return;
    event.preventDefault();
    if (by) step(by);
    else follow(places[current]?.point);
  });
  chart.addEventListener("blur", () => places && Plotly.Fx.unhover(chart));
  whenNear(chart, drawOnce);
}
