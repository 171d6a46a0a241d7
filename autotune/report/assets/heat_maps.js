const MISSING = { peer: "not benched", default: "not timed", threads: "not timed" };

function drawHeatMap(parent, map, shown) {
  const has = (rival) => map.cells.flat().some((cell) => cell[rival]);
  const chart = card(parent, `${map.title}, ${asThreads(map.threads)}`);
  const chosen = setting("rival"), rival = has(chosen) ? chosen : "default";
  const isBase = chosen === "threads" && map.threads === data.fewestThreads;
  const lack = isBase ? "The other thread counts are set against this one" : `These problems are ${MISSING[chosen]}`;
  if (!has(rival)) return element(chart, "p", `${lack}.`, "note");
  if (rival !== chosen) element(chart, "p", `${lack}, so this map shows the gain over the default.`, "instead");
  const cells = map.cells.map((cells) => cells.map((cell) =>
    shown.has(cell.index) ? { ...cell[rival], text: MISSING[rival], link: `#search-${cell.index}` } : {}));
  drawGrid(chart, map.rows, map.columns, cells, rival === "default" ? 2 : 4);
}

if (data.heatMaps.length) {
  onView(() => {
    const parent = document.getElementById("heat-maps"), shown = shownProblems();
    const maps = data.heatMaps.filter((map) => map.cells.flat().some((cell) => shown.has(cell.index)));
    parent.replaceChildren();
    for (const map of maps) drawHeatMap(parent, map, shown);
    if (!maps.length) element(parent, "p", "No problem of a sweep is shown.", "note");
    allowBreaks(parent);
  });
}
