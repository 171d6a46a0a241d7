// Sorts and filters each table, with the controls in its section. A problem's folded search hides with its row.
document.querySelectorAll("table").forEach((table) => {
  const control = (selector) => table.closest("section").querySelector(`.filters ${selector}`);
  const rows = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  const [filter, threads, losses] = ["[type=search]", "select", "[type=checkbox]"].map(control);
  const collator = new Intl.Collator("en", { numeric: true });

  function sortBy(heading) {
    const numeric = heading.classList.contains("number");
    const was = heading.getAttribute("aria-sort");
    const sign = (was ? was === "descending" : !numeric) ? 1 : -1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = rows.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: numeric ? Number(cell.dataset.value) : cell.textContent };
    });
    // What was not measured goes last, either way.
    keyed.sort((a, b) =>
      numeric ? isNaN(a.key) - isNaN(b.key) || sign * (a.key - b.key) || 0 : sign * collator.compare(a.key, b.key));
    table.tBodies[0].append(...keyed.map(({ row }) => row));
  }

  const plain = (text) => text.toLowerCase().replaceAll("×", "x");
  const texts = rows.map((row) => plain([...row.querySelectorAll("td:not(.number)")].map((cell) => cell.textContent).join(" ")));

  function applyFilters() {
    const words = plain(filter.value).split(/\s+/);
    rows.forEach((row, index) => {
      row.hidden =
        !words.every((word) => texts[index].includes(word)) ||
        Boolean(threads?.value && threads.value !== row.dataset.threads) ||
        Boolean(losses?.checked && !row.querySelector(".loss"));
      const search = row.dataset.search && document.getElementById(row.dataset.search);
      if (search) search.hidden = row.hidden;
    });
    control("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  }

  headings.forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
  for (const input of [filter, threads, losses]) {
    input?.addEventListener("input", applyFilters);
    input?.addEventListener("change", applyFilters);
  }
  applyFilters();
});
