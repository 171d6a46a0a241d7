// What all charts share.
const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = { win: "#2171b5", loss: "#e08214", none: "#9aa3b0", ink: "#1c2330", grid: "#eceff3", integer: "#7b3294" };

// Plotly reads tags in its labels.
const asText = (text) => String(text).replace(/[&<>]/g, (mark) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[mark]);
const threeDigits = (value) => String(Number(value.toPrecision(3)));
const asRatio = (value) => `${value.toFixed(value < 10 ? 2 : 1)}×`;

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// An empty chart under a title. It has its height at once, so that the page does not jump.
function frame(parent, title, height) {
  const card = element(parent, "div", "", "chart");
  element(card, "h3", title);
  const chart = element(card, "div");
  chart.style.height = `${height}px`;
  return chart;
}

// A page may hold hundreds of charts, so each is drawn only when it comes near the window.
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
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" }, ...layout },
    { responsive: true, displayModeBar: false, typesetMath: false });
}

const LABEL_WIDTH = innerWidth < 600 ? 16 : 36; // in characters

function wrapped(label) {
  const lines = [];
  for (const word of label.split(" ")) {
    if (lines.length && lines.at(-1).length + word.length < LABEL_WIDTH) lines[lines.length - 1] += ` ${word}`;
    else lines.push(word);
  }
  return lines;
}

function gridHeight(labels) {
  const row = Math.max(25, ...labels.map((label) => 6 + 15 * wrapped(label).length));
  return Math.max(100, 48 + labels.length * row); // Plotly makes no room for labels in less
}

// Speed-ups, coloured by their logarithm so that half and twice are equally far from white.
function drawRatios(chart, rows, columns, values, reach) {
  const ticks = (labels) => ({ tickvals: labels.map((_, index) => index), ticktext: labels.map((label) => wrapped(label).map(asText).join("<br>")), ticks: "outside", ticklen: 4, tickcolor: "white", showgrid: false });
  const widest = Math.max(...rows.flatMap(wrapped).map((line) => line.length));
  chart.style.minWidth = `${7 * widest + 24 + 46 * columns.length}px`; // a number must fit its cell
  const each = (convert) => values.map((line) => line.map((value) => (value === null ? null : convert(value))));
  draw(chart, [{
    type: "heatmap", z: each(Math.log2), text: each(asRatio).map((line) => line.map((text) => text ?? "")),
    texttemplate: "%{text}", textfont: { size: 11 }, hoverinfo: "skip", xgap: 2, ygap: 2,
    zmin: -Math.log2(reach), zmax: Math.log2(reach), showscale: false,
    colorscale: [[0, "#b35806"], [0.3, "#fdc88a"], [0.5, "#f3f4f6"], [0.7, "#a6cbe8"], [1, "#175fa8"]],
  }], { xaxis: { ...ticks(columns), side: "top" }, yaxis: { ...ticks(rows), autorange: "reversed" } });
}
