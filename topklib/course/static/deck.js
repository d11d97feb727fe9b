// Typeset the formulas, fit each slide to the screen, and start reveal.js.
const [WIDTH, HEIGHT] = [1280, 720];

// The text gives way first, then the figure, and then everything shrinks.
function fit(sheet) {
  for (let [text, figure, scale] = [36, 560, 1]; scale > 0.1; ) {
    sheet.style.cssText = `font-size: ${text}px; --figure: ${figure}px; width: ${WIDTH / scale}px; scale: ${scale}`;
    const narrow = [...sheet.children].every((cell) => cell.scrollWidth <= cell.offsetWidth + 1);
    if (narrow && sheet.offsetHeight * scale <= HEIGHT) return;
    text > 27 ? (text -= 3) : figure > 300 ? (figure -= 20) : (scale -= 0.02);
  }
}

function fitAll() {
  document.body.classList.add("measuring");
  document.querySelectorAll(".sheet").forEach(fit);
  document.body.classList.remove("measuring");
}

for (const formula of document.querySelectorAll(".math")) // so that no line starts with a full stop
  if (/^[.,;:)?]/.test(formula.nextSibling?.data)) formula.append(formula.nextSibling.splitText(1).previousSibling);
window.MathJax = { tex: { tags: "ams" }, svg: { scale: 0.92 }, options: { enableMenu: false }, startup: { elements: [".math"] } };

addEventListener("load", async () => {
  await MathJax.startup.promise;
  document.querySelectorAll(".notes mjx-assistive-mml").forEach((copy) => copy.remove());
  for (const note of document.querySelectorAll(".fragment .notes")) note.closest(".sheet").append(note);
  const look = { center: false, controls: false, hash: true, slideNumber: "c/t", transition: "none" };
  await Reveal.initialize({ width: WIDTH, height: HEIGHT, margin: 0, plugins: [RevealNotes], ...look });
  fitAll();
  addEventListener("toggle", fitAll, true);
});

// A control keeps the keys only while it is in use, so that a presenter's clicker still turns pages.
addEventListener("pointerup", ({ target }) => target.type === "range" && target.blur());
addEventListener("change", ({ target }) => target.options && (target.blur(), fit(target.closest(".sheet"))));
addEventListener("keydown", ({ key, target }) => key.startsWith("Page") && target.blur(), true);
