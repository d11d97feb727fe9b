// Shrink each slide until it fits, and start reveal.js. Without that, the slides scroll one by one.
const [WIDTH, HEIGHT] = [1280, 720];

function fit(sheet) {
  for (let scale = 1; scale > 0.1; scale -= 0.02) {
    sheet.style.cssText = `width: ${WIDTH / scale}px; transform: scale(${scale})`;
    sheet.dataset.scale = scale.toFixed(2);
    const narrow = [...sheet.children].every((cell) => cell.scrollWidth <= cell.offsetWidth + 1);
    if (narrow && sheet.offsetHeight * scale <= HEIGHT) return;
  }
}

function scrollBySlide() {
  const zoom = () => (document.body.style.zoom = Math.min(innerWidth / WIDTH, innerHeight / HEIGHT));
  document.documentElement.classList.add("plain");
  zoom();
  addEventListener("resize", zoom);
  addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const slides = [...document.querySelectorAll(".sheet")];
    const now = slides.findIndex((slide) => slide.getBoundingClientRect().top > -5);
    if (step) slides[now + step]?.parentElement.scrollIntoView();
  });
}

addEventListener("load", () => {
  const fitAll = () => {
    document.body.classList.add("measuring");
    document.querySelectorAll(".sheet").forEach(fit);
    document.body.classList.remove("measuring");
  };
  fitAll();
  addEventListener("toggle", fitAll, true);
  if (!window.Reveal) return scrollBySlide();
  const look = { center: false, controls: false, hash: true, slideNumber: "c/t", transition: "none" };
  const plugins = window.RevealNotes ? [RevealNotes] : [];
  Reveal.initialize({ width: WIDTH, height: HEIGHT, plugins, ...look });
});
