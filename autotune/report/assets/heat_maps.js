for (const map of data.heatMaps) {
  const rival = document.getElementById("rival");
  const chart = frame(document.getElementById("heat-maps"), map.title, gridHeight(map.rows));
  const redraw = () => drawRatios(chart, map.rows, map.columns, map[rival.value], rival.value === "peer" ? 4 : 2);
  whenNear(chart, () => {
    redraw();
    rival.addEventListener("change", redraw);
  });
}
