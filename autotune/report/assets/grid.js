// A heat map of gains, as a table, so that its labels wrap and its cells can be links.
// A cell has a `ratio` or a `text`, and may have `noise`, `isNoise`, `marks` and a `link`.
function drawGrid(parent, rows, columns, cells, reach) {
  const table = element(parent, "table", "", "grid"), head = table.createTHead().insertRow(), body = table.createTBody();
  const hasLabels = rows.some(Boolean);
  if (hasLabels) element(head, "td");
  for (const column of columns) element(head, "th", column).scope = "col";
  rows.forEach((label, index) => {
    const row = body.insertRow();
    if (hasLabels) element(row, "th", label).scope = "row";
    for (const cell of cells[index]) fillCell(row.insertCell(), cell, reach);
  });
}

function fillCell(td, { ratio, text, noise, isNoise, marks, link }, reach) {
  if (!ratio) return element(td, "small", text);
  const figure = element(td, link ? "a" : "span", asRatio(ratio));
  if (link) figure.href = link;
  if (noise) element(figure, "small", asNoise(noise));
  for (const mark of marks ?? []) element(td, "b", `${mark}'s tile`);
  // By the logarithm, so that half and twice are equally far from grey. `reach` gets the strongest colour.
  td.style.setProperty("--strength", Math.min(1, Math.abs(Math.log(ratio) / Math.log(reach))));
  td.classList.add(isNoise ? "none" : ratio > 1 ? "faster" : "slower", ...(marks ?? []).map((mark) => `is-${mark}`));
}
