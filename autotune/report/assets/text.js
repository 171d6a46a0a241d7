// Writes text into the page.
const threeDigits = (value) => String(Number(value.toPrecision(3)));
const asRatio = (value) => `${value.toFixed(value < 10 ? 2 : 1)}×`;
const asNoise = (share) => (share == null ? "" : `±${Math.round(100 * share)}%`);
const asThreads = (count) => `${count} ${count === 1 ? "thread" : "threads"}`;

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// A browser sees "56×56×256→1024" as one word, and in a narrow window would break it inside a number.
function allowBreaks(root) {
  for (const parent of root.querySelectorAll(".name, .name a, summary, h1, h3, p, p *, dt, .grid th")) {
    for (const node of [...parent.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE)) {
      const [first, ...rest] = node.data.split(/(?<=[×→/_])(?=\w)/);
      if (rest.length) node.replaceWith(first, ...rest.flatMap((part) => [document.createElement("wbr"), part]));
    }
  }
}

allowBreaks(document);
