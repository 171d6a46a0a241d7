// What the reader has chosen is kept in the address, so that Back, a reload and a copied link all show the same.
const controls = [...document.querySelectorAll("input[name], select[name]")];
const viewListeners = [];
let shownQuery;

const valueOf = (control) => (control.type === "checkbox" ? (control.checked ? "on" : "") : control.value);

function setting(name) {
  const control = controls.find((each) => each.name === name);
  return control ? valueOf(control) : "";
}

// Whether what belongs to this thread count is shown. What belongs to none always is.
const isChosen = (threads) => !threads || [String(threads), ""].includes(setting("threads"));

function onView(listener) {
  viewListeners.push(listener);
  listener();
}

function readAddress() {
  if (shownQuery === location.search) return;
  shownQuery = location.search;
  const query = new URLSearchParams(shownQuery);
  for (const control of controls) {
    const value = query.get(control.name) ?? "";
    if (control.type === "checkbox") control.checked = value === "on";
    else if (control.options) control.selectedIndex = Math.max(0, [...control.options].findIndex((option) => option.value === value));
    else if (control.value !== value) control.value = value;
  }
  viewListeners.forEach((listener) => listener());
}

// `anchor` stays where it is in the window, though the parts above it grow or shrink.
function changeView(settings, anchor) {
  const address = new URL(location), top = anchor.getBoundingClientRect().top;
  for (const [name, value] of Object.entries(settings)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  address.hash = ""; // or a reload would jump to the search that was opened last
  history.replaceState(null, "", address);
  readAddress();
  scrollBy(0, anchor.getBoundingClientRect().top - top);
}

function onEdit({ target }) {
  // A text field reports its change once more when it loses the focus.
  const isKnown = valueOf(target) === (new URLSearchParams(location.search).get(target.name) ?? "");
  if (!isKnown) changeView({ [target.name]: valueOf(target) }, target);
}

for (const control of controls) {
  control.addEventListener("input", onEdit);
  control.addEventListener("change", onEdit);
}
for (const notice of document.querySelectorAll(".filtered")) {
  notice.querySelector("button").addEventListener("click", () => changeView({ filter: "", losses: "" }, notice.parentElement));
}
addEventListener("popstate", readAddress);
readAddress();

onView(() => {
  for (const part of document.querySelectorAll("[data-threads]:not(tr)")) part.hidden = !isChosen(part.dataset.threads);
  for (const notice of document.querySelectorAll(".filtered")) notice.hidden = !setting("filter") && !setting("losses");
});
