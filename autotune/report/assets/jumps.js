// Opens the search that the address names, at the top of the window.
const main = document.querySelector("main");
let jumpedFrom;

function showTarget() {
  const details = searches.find((each) => `#${each.id}` === location.hash);
  if (!details) return;
  Object.assign(details, { hidden: false, open: true }); // even if the filters leave it out
  fillSearch(details);
  // One of the last searches reaches the top only if the page goes on for a window's height below it.
  main.style.minHeight = `calc(${details.getBoundingClientRect().top + scrollY}px + 100vh)`;
  details.scrollIntoView();
  details.querySelector("summary").focus({ preventScroll: true });
}

function goTo(link) {
  jumpedFrom = document.activeElement;
  if (location.hash === link) showTarget(); // It may have been folded since, and no event will come.
  else location.hash = link;
}

// A whole row opens its search, unless the click ends a selection or asks for another tab.
main.addEventListener("click", (event) => {
  const link = event.target.closest("#problems tr, .grid td")?.querySelector("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || (event.target !== link && String(getSelection()))) return;
  event.preventDefault();
  link.focus({ preventScroll: true });
  goTo(link.hash);
});

addEventListener("hashchange", showTarget);
// After Back, the keyboard goes on from where the reader was.
addEventListener("popstate", () => location.hash || jumpedFrom?.focus({ preventScroll: true }));
onView(() => main.style.removeProperty("min-height"));
showTarget();
