// Sorts and filters each table, with the controls in its section.
document.querySelectorAll(".scroller > table").forEach((table) => {
  const control = (selector) => table.closest("section").querySelector(`.filters ${selector}`);
  const rows = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  const [filter, order, losses] = ["[type=search]", "[type=hidden]", "[type=checkbox]"].map(control);
  const collator = new Intl.Collator("en", { numeric: true });
  const isNumeric = (heading) => heading.classList.contains("number");
  let shownOrder = "";

  // An order is a heading's name, such as "over-default", with a minus before it if it descends.
  const nameOf = (heading) => heading.textContent.toLowerCase().replaceAll(" ", "-");

  function sorted(heading, sign) {
    const numeric = isNumeric(heading);
    const keyed = rows.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: numeric ? Number(cell.dataset.value) : cell.textContent };
    });
    // What was not measured goes last, either way.
    keyed.sort((a, b) =>
      numeric ? isNaN(a.key) - isNaN(b.key) || sign * (a.key - b.key) || 0 : sign * collator.compare(a.key, b.key));
    return keyed.map(({ row }) => row);
  }

  function applyOrder() {
    if (order.value === shownOrder) return;
    shownOrder = order.value;
    const sign = shownOrder.startsWith("-") ? -1 : 1;
    const heading = headings.find((each) => nameOf(each) === shownOrder.replace(/^-/, ""));
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    table.tBodies[0].append(...(heading ? sorted(heading, sign) : rows));
  }

  const plain = (text) => text.toLowerCase().replaceAll("×", "x");
  const texts = rows.map((row) => plain([...row.querySelectorAll("td:not(.number)")].map((cell) => cell.textContent).join(" ")));

  function applyFilters() {
    const words = plain(filter.value).split(/\s+/);
    rows.forEach((row, index) => {
      row.hidden =
        !words.every((word) => texts[index].includes(word)) ||
        !isChosen(row.dataset.threads) ||
        Boolean(losses?.checked && !row.querySelector(".loss"));
    });
    control("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  }

  for (const heading of headings) {
    heading.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const descends = was ? was === "ascending" : isNumeric(heading);
      changeView({ [order.name]: (descends ? "-" : "") + nameOf(heading) }, filter);
    });
  }

  // The browser takes what lies under the sticky headings or the sticky first column for visible.
  table.addEventListener("focusin", ({ target }) => {
    if (!target.matches(":focus-visible")) return;
    const cell = target.closest("th, td"), corner = headings[0];
    target.style.scrollMarginTop = `${(cell.matches("td") ? corner.offsetHeight : 0) + 6}px`;
    target.style.scrollMarginLeft = `${(cell.cellIndex ? corner.offsetWidth : 0) + 6}px`;
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });

  onView(applyOrder);
  onView(applyFilters);
});

// The indices of the problems that pass the filters. The charts and the searches show these too.
const shownProblems = () => new Set([...document.querySelectorAll("#problems tbody tr:not([hidden])")].map((row) => Number(row.dataset.index)));
