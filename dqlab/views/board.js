// The browser's half of board.py. Python writes (and escapes) the HTML; this reports what the user does with it.

const TYPING_PAUSE_MS = 250;

// Brings the child with the same data-key as `next` to `index`, without moving it: that would take its focus.
function align(node, index, next) {
  const key = next.dataset?.key;
  const old = node.childNodes[index];
  if (!old || old.dataset?.key === key) return;
  const same = key && [...node.childNodes].slice(index).find((child) => child.dataset?.key === key);
  if (!same) return old.before(next.cloneNode(true));
  while (node.childNodes[index] !== same) node.childNodes[index].remove();
}

// Edits in place, so that a slider under the pointer, the focus and the scrolling all survive a redraw.
function morph(node, wanted) {
  [...wanted.childNodes].forEach((next, index) => {
    align(node, index, next);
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

const keyOf = (control) => control.closest("[data-key]")?.dataset.key ?? "";

// A control shows what Python holds, except while the user's own change is still on its way.
function restore(control, isMoving) {
  if (control.type === "range") {
    if (!isMoving) control.value = control.defaultValue;
    const text = isMoving ? JSON.parse(control.dataset.stops)[control.value] : control.dataset.text;
    control.nextSibling.textContent = control.ariaValueText = text;
  } else if (isMoving) return;
  else if (control.options) {
    const index = control.querySelector("[selected]")?.index ?? 0;
    if (control.selectedIndex !== index) control.selectedIndex = index; // Setting it disturbs an open list.
  } else if (control.type === "checkbox") control.checked = control.defaultChecked;
  else if (control.value !== control.defaultValue) control.value = control.defaultValue;
}

async function copy(text, root) {
  delete root.dataset.copy;
  try {
    await navigator.clipboard.writeText(text);
    root.dataset.copy = "done";
  } catch {
    root.dataset.copy = "refused"; // A page served over plain HTTP has no clipboard.
  }
}

function download(text, name) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function answerPings(model) {
  // An answer and not a timer, which a browser slows down in the background.
  const answer = () => (model.pong = String(Math.random()));
  model.on("ping", answer);
  // After a reload the kernel may have given up.
  setTimeout(answer);
}

// Each of `names` is a string of the model, shown as HTML unless `painters` has a function for it.
function board(model, names, { painters = {}, onAnswer = () => {} } = {}) {
  const root = document.createElement("div");
  root.className = "dq dq-board";
  root.innerHTML = names.map((name) => `<div class="dq-${name}-part"></div>`).join("");
  const queue = [];
  let sent = null;
  let held = null;
  let pause = null;

  function settle() {
    const waiting = sent ? [sent, ...queue] : queue;
    root.ariaBusy = String(waiting.length > 0);
    for (const control of root.querySelectorAll("select, input")) {
      const { action } = control.dataset;
      restore(control, action === held || waiting.some(({ name, key }) => name === action && key === keyOf(control)));
    }
  }

  // One action at a time: a drag skips the stops that the kernel has no time for, and typing waits for a pause.
  function send() {
    if (sent === null && queue.length > (pause === null ? 0 : 1)) {
      sent = queue.shift();
      model.action = JSON.stringify(sent);
    }
    settle();
  }

  function endPause() {
    clearTimeout(pause);
    pause = null;
    send();
  }

  function act(name, value, { key = "", dragging = false, typing = false } = {}) {
    const last = queue.at(-1);
    if (last?.name === name && last.key === key && (last.dragging || last.typing)) queue.pop();
    queue.push({ name, value, key, dragging, typing, id: Math.random() });
    clearTimeout(pause);
    pause = typing ? setTimeout(endPause, TYPING_PAUSE_MS) : null;
    send();
  }

  const report = (control, value, manner) => act(control.dataset.action, value, { key: keyOf(control), ...manner });
  const slide = (input, dragging) => report(input, JSON.parse(input.dataset.stops)[input.value], { dragging });

  function press({ target }) {
    const control = target.closest("button[data-action], tr[data-action]");
    if (control) report(control, control.dataset.value);
  }

  // Not on "change", which a slider that ends where it began does not fire.
  function letGo({ target }) {
    if (held === null || held !== target.dataset.action) return;
    held = null;
    slide(target, false);
  }

  root.addEventListener("input", ({ target }) => {
    if (target.options) return report(target, target.value);
    if (target.type === "checkbox") return report(target, target.checked ? "on" : "");
    if (target.type !== "range") return report(target, target.value, { typing: true });
    held = target.dataset.action;
    slide(target, true);
  });
  for (const type of ["change", "pointerup", "focusout"]) root.addEventListener(type, letGo);
  root.addEventListener("click", press);
  root.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("tr") && press(event));
  model.on("answered", () => {
    // Another view of the same board may have asked.
    if (sent?.id === JSON.parse(model.answered).id) onAnswer(sent, root);
    sent = null;
    send();
  });

  names.forEach((name, index) => {
    const part = root.children[index];
    const paint = painters[name]?.(part, act);
    const redraw = () => {
      if (paint) return paint(model[name]);
      morph(part, Object.assign(document.createElement("template"), { innerHTML: model[name] }).content);
      settle();
    };
    model.on(name, redraw);
    redraw();
  });
  return root;
}

