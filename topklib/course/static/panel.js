// Sliders over frames that Python has drawn. Nothing is computed here.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Without `autocomplete`, Back would restore a control but not its picture.
function control({ name, label, options, start, menu }) {
  const input = menu
    ? make("select", { name, autocomplete: "off" }, ...options.map((text, i) => new Option(text, i)))
    : make("input", { name, autocomplete: "off", type: "range", min: 0, max: options.length - 1 });
  const output = make("output", { hidden: menu });
  input.value = start;
  return { input, output, count: options.length, row: make("label", {}, label, input, output) };
}

function piece(background, wholeWidth, [left, top, width, height]) {
  const layer = make("img", { className: "topklib-picture", alt: "What the sliders move" });
  const picture = make("div", { className: "picture" }, make("img", { src: background, alt: "Axes" }), layer);
  const share = (pixels) => `${(100 * pixels) / width}%`;
  Object.assign(picture.style, { width: share(wholeWidth), marginLeft: share(-left), marginTop: share(-top) });
  return make("div", { className: "piece", style: `--ratio: ${width / height}; --width: ${width}px` }, picture);
}

function play(panel, { controls, fixed, background, size, pieces, index, frames }) {
  const parts = controls.map(control);
  const numbers = make("div", { className: "topklib-numbers", ariaLive: "polite" });
  const draw = (box) => piece(background, size[0], box);

  function show() {
    const frame = frames[index[parts.reduce((i, part) => i * part.count + +part.input.value, 0)]];
    const [left, top, width] = frame.layer.slice(1).map((share) => `${100 * share}%`);
    for (const layer of panel.querySelectorAll(".topklib-picture")) {
      layer.src = frame.layer[0];
      Object.assign(layer.style, { left, top, width });
    }
    numbers.replaceChildren(...frame.lines.map((line) => make("p", {}, line)));
    parts.forEach(({ input, output, row }, i) => {
      output.value = input.ariaValueText = frame.shown[i];
      input.disabled = frame.states[i] === "off";
      row.hidden = frame.states[i] === "hidden";
    });
  }

  panel.replaceChildren(
    make("div", { className: "topklib-controls" }, ...parts.map((part) => part.row)),
    make("div", { className: "whole" }, draw([0, 0, ...size])),
    make("div", { className: "stacked" }, ...pieces.map(draw)),
    numbers,
  );
  if (fixed.length) panel.append(make("p", { className: "fixed" }, `Fixed here: ${fixed.join(", ")}.`));
  panel.addEventListener("input", show);
  show();
}

function showPanel(name, data) {
  document.querySelectorAll(`[data-frames="${name}"]`).forEach((panel) => play(panel, data));
}
