// What all charts share.
const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = { win: "#2171b5", loss: "#e08214", none: "#9aa3b0", ink: "#1c2330", grid: "#eceff3", integer: "#7b3294" };

// Plotly reads tags in its labels.
const asText = (text) => String(text).replace(/[&<>]/g, (mark) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[mark]);
const extremes = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
const line = (x, y, colour, dash) => ({ x, y, mode: "lines", line: { color: colour, width: 1.5, dash }, hoverinfo: "skip", showlegend: false });

function card(parent, title) {
  const made = element(parent, "div", "", "chart");
  element(made, "h3", title);
  return made;
}

// An empty chart under a title. It has its height at once, so that the page does not jump.
function frame(parent, title, height) {
  const chart = element(card(parent, title), "div");
  chart.style.height = `${height}px`;
  return chart;
}

function removeCharts(parent) {
  parent.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  parent.replaceChildren();
}

// Drawing is slow, so a chart is drawn only when it comes near the window.
function whenNear(chart, action) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    action();
  }, { rootMargin: "600px" });
  observer.observe(chart);
}

function draw(chart, traces, { xaxis, yaxis, ...layout }) {
  const axis = (own) => ({
    automargin: true, fixedrange: true, zeroline: false, gridcolor: COLOURS.grid, ...own,
    title: { text: own.title, standoff: 8, font: { size: 12 } },
  });
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: COLOURS.ink };
  Plotly.react(
    chart, traces,
    { font, margin: { l: 8, r: 8, t: 10, b: 8 }, showlegend: false, hovermode: "closest", xaxis: axis(xaxis), yaxis: axis(yaxis),
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false }, ...layout },
    { responsive: true, displayModeBar: false, typesetMath: false });
}
