// Fills a problem's search when it is first unfolded.
const CAUSES = { compile: "did not compile", crash: "crashed", timeout: "did not end", wrong: "gave a wrong answer" };
const storedText = (indices) => indices.map((index) => data.lines[index]).join("\n");

function quote(parent, text) {
  element(parent, "pre", text).tabIndex = 0; // so that the keyboard can scroll it
}

function nameVariant(parent, role, { number, description }) {
  const paragraph = element(parent, "p", "", "variant");
  element(paragraph, "b", number ? `${role}, trial ${number}: ` : `${role}: `);
  element(paragraph, "code", description);
}

function drawSearch(body, problem) {
  const trials = problem.trials.map(([number, ratio, tile, bits, description]) => ({ number, ratio, tile, bits, description }));
  if (!trials.length) return element(body, "p", "The folder has no timed trial of this problem.", "note");
  const marked = { default: problem.default.number, winner: problem.winner.number };
  const charts = element(body, "div", "", "charts"), count = Object.keys(problem.importance).length;
  pointChart(charts, "Each trial's time; ← and → name them", 300, () => plotProgress(trials, marked, problem.defaultSeconds));
  drawTiles(card(charts, `Each tile's best score: its speed over the ${problem.defaultSeconds ? "default" : "first trial that worked"}`), trials, marked);
  if (count) drawImportance(frame(charts, "Which parameters mattered", 58 + 25 * count), problem.importance);
  else element(body, "p", "There were too few trials to tell which parameters mattered.", "note");
}

function fillSearch(details) {
  if (!details.open || details.querySelector(".search")) return;
  const problem = data.problems[details.dataset.index], body = element(details, "div", "", "search");
  nameVariant(body, "Winner", problem.winner);
  if (problem.default.number) nameVariant(body, "Default", problem.default);
  element(body, "p", problem.reason, "reason");
  drawSearch(body, problem);
  element(element(body, "p", "The problem: ", "note"), "code", problem.entry);
  element(element(body, "p", "The winner's parameters: ", "note"), "code", problem.parameters);
  for (const { status, detail, variants } of problem.failures) {
    element(body, "h3", `${variants.length} ${variants.length > 1 ? "trials" : "trial"} ${CAUSES[status]}`, "loss");
    quote(body, `${storedText(detail)}\n\n${variants.join("\n")}`.trim());
  }
  const source = data.sources[problem.source];
  element(body, "h3", source ? `The winner's source, ${problem.source}` : "The winner's source is not in the folder.");
  if (source) quote(body, storedText(source));
  allowBreaks(body);
}

const searches = [...document.querySelectorAll("#searches > details")];
for (const details of searches) {
  details.addEventListener("toggle", () => fillSearch(details));
  fillSearch(details); // It may have been opened while the page was loading.
}

onView(() => {
  const shown = shownProblems();
  for (const details of searches) details.hidden = !shown.has(Number(details.dataset.index));
});
