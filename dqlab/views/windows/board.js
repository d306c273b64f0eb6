// The browser's half of tab.py. Python writes (and escapes) the HTML; this reports what the user does with it.

const PARTS = ["lead", "pickers", "chart", "caption", "weights", "regions", "explanation"];

// Edits in place, so that a slider under the pointer, the focus and the scrolling all survive a redraw.
function morph(node, wanted) {
  [...wanted.childNodes].forEach((next, index) => {
    const old = node.childNodes[index];
    if (!old) return node.append(next.cloneNode(true));
    if (old.isEqualNode(next)) return;
    if (old.nodeName !== next.nodeName || !next.attributes) return old.replaceWith(next.cloneNode(true));
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    morph(old, next);
  });
  while (node.childNodes.length > wanted.childNodes.length) node.lastChild.remove();
}

// Panel's Vega pane would blink at each redraw, and drop a brush that is still being dragged.
function timeline(box, select) {
  let wanted = "";
  let drawn = "";
  let shown = null;
  let isDrawing = false;
  let brush = null;

  async function draw() {
    if (isDrawing || brush || wanted === drawn) return;
    isDrawing = true;
    drawn = wanted;
    const stage = document.createElement("div");
    let next = null;
    try {
      if (drawn) next = await vegaEmbed(stage, JSON.parse(drawn), { actions: false });
    } catch (error) {
      stage.textContent = `Error. The chart could not be drawn: ${error.message}`;
    }
    shown?.finalize();
    shown = next;
    box.replaceChildren(stage, ...(brush ? [brush.shade] : []));
    isDrawing = false;
    draw();
  }

  // From the window where the drag began to the one under the pointer.
  function stretch({ clientX }) {
    const { plot, first, count, shade } = brush;
    const at = Math.max(0, Math.min(count - 1, Math.floor(((clientX - plot.left) / plot.width) * count)));
    brush.anchor ??= at;
    const [from, to] = [Math.min(at, brush.anchor), Math.max(at, brush.anchor) + 1];
    const origin = box.getBoundingClientRect();
    shade.style.cssText = `top: ${plot.top - origin.top}px; height: ${plot.height}px;
      left: ${plot.left - origin.left + (from / count) * plot.width}px; width: ${((to - from) / count) * plot.width}px`;
    return `${first + from} ${first + to}`;
  }

  box.addEventListener("pointerdown", (event) => {
    const layer = event.target.closest(".plot_marks");
    if (!layer || event.button !== 0) return;
    const [first, stop] = shown.spec.usermeta.span;
    const shade = box.appendChild(Object.assign(document.createElement("div"), { className: "dq-brush" }));
    brush = { plot: layer.getBoundingClientRect(), first, count: stop - first, shade };
    box.setPointerCapture(event.pointerId);
    stretch(event);
  });
  box.addEventListener("pointermove", (event) => brush && stretch(event));
  box.addEventListener("pointerup", (event) => brush && select(stretch(event)));
  box.addEventListener("lostpointercapture", () => {
    brush?.shade.remove();
    brush = null;
    draw();
  });
  return (json) => {
    wanted = json;
    draw();
  };
}

export function render({ model }) {
  const root = document.createElement("div");
  root.className = "dq dq-board";
  root.innerHTML = PARTS.map((name) => `<div class="dq-${name}-part"></div>`).join("");
  const parts = Object.fromEntries(PARTS.map((name, index) => [name, root.children[index]]));
  const queue = [];
  let sent = null;
  let held = null;

  // A control shows what Python holds, except while the user's own change is still on its way.
  function settle() {
    root.ariaBusy = String(sent !== null);
    const moving = [held, sent?.name, ...queue.map(({ name }) => name)];
    for (const control of root.querySelectorAll("select, input")) {
      const isMoving = moving.includes(control.dataset.action);
      if (control.options) {
        if (!isMoving) control.selectedIndex = control.querySelector("[selected]")?.index ?? 0;
        continue;
      }
      if (!isMoving) control.value = control.defaultValue;
      const text = isMoving ? JSON.parse(control.dataset.stops)[control.value] : control.dataset.text;
      control.nextSibling.textContent = control.ariaValueText = text;
    }
  }

  // One action at a time: a drag skips the stops that the kernel has no time for.
  function send() {
    if (sent === null && queue.length) {
      sent = queue.shift();
      model.action = JSON.stringify(sent);
    }
    settle();
  }

  function act(name, value, dragging = false) {
    if (queue.at(-1)?.name === name && queue.at(-1).dragging) queue.pop();
    queue.push({ name, value, dragging, id: Math.random() });
    send();
  }

  const slide = (input, dragging) => act(input.dataset.action, JSON.parse(input.dataset.stops)[input.value], dragging);

  function press({ target }) {
    const control = target.closest("button[data-action], tr[data-action]");
    if (control) act(control.dataset.action, control.dataset.value);
  }

  // Not on "change", which a slider that ends where it began does not fire.
  function letGo({ target }) {
    if (held === null || held !== target.dataset.action) return;
    held = null;
    slide(target, false);
  }

  root.addEventListener("input", ({ target }) => {
    if (target.options) return act(target.dataset.action, target.value);
    held = target.dataset.action;
    slide(target, true);
  });
  for (const type of ["change", "pointerup", "focusout"]) root.addEventListener(type, letGo);
  root.addEventListener("click", press);
  root.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("tr") && press(event));
  model.on("answered", () => {
    sent = null;
    send();
  });

  const plot = timeline(parts.chart, (span) => act("select", span));
  for (const name of PARTS) {
    const redraw = () => {
      if (name === "chart") return plot(model.chart);
      morph(parts[name], Object.assign(document.createElement("template"), { innerHTML: model[name] }).content);
      settle();
    };
    model.on(name, redraw);
    redraw();
  }
  return root;
}
