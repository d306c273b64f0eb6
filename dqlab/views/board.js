// The browser's half of component.py. Python writes (and escapes) the HTML; this reports what the user does with it.

const TYPING_PAUSE_MS = 250;

// What a component's tab.js adds, under its name. It is given the board's `root`, its `parts` as text,
// `box(name)` for a part's element, and `act`. It may return `painters` for parts that it draws itself,
// and `onDraw(changed)`, `onAnswer(action)` and `onSettle(waiting actions)`.
const BEHAVIOURS = {};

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

// Notes where the keyboard is. If a redraw then removes that control, the result moves the focus to the start of
// its item, or else of what follows. It is never the next item's like button, which a second Enter would press.
function focusKeeper(root) {
  const focused = root.getRootNode().activeElement;
  if (!root.contains(focused) || !focused.matches(":focus-visible")) return () => {};
  const controls = [...root.querySelectorAll("button, input, select, [tabindex]")];
  const item = focused.closest("[data-key]") ?? focused;
  const at = controls.findIndex((one) => item.contains(one));
  const isUsable = (one) => one.isConnected && !one.disabled;
  return () => {
    if (isUsable(focused)) return;
    (controls.slice(at).find(isUsable) ?? controls.findLast(isUsable))?.focus({ preventScroll: true });
  };
}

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

// A component's parts on the page. `deliver` takes an action to whatever answers it.
function board({ name: own, parts: names, charts }, deliver) {
  const root = document.createElement("div");
  root.className = `dq dq-board dq-${own}`;
  const classes = (name) => `dq-${name}-part${charts.includes(name) ? ` dq-chart-box dq-${name}` : ""}`;
  root.innerHTML = names.map((name) => `<div class="${classes(name)}"></div>`).join("");
  const box = (name) => root.children[names.indexOf(name)];
  const parts = {};
  const queue = [];
  let sent = null;
  let held = null;
  let pause = null;
  let aimed = null;
  let pressed = null;
  let editing = null;

  function settle() {
    const waiting = sent ? [sent, ...queue] : queue;
    root.ariaBusy = String(waiting.length > 0);
    for (const control of root.querySelectorAll(":is(select, input)[data-action]")) {
      const { action } = control.dataset;
      const isHeld = action === held || control === editing;
      restore(control, isHeld || waiting.some(({ name, key }) => name === action && key === keyOf(control)));
    }
    hooks.onSettle?.(waiting);
  }

  // One action at a time: a drag skips the stops that the kernel has no time for, and typing waits for a pause.
  function send() {
    if (sent === null && queue.length > (pause === null ? 0 : 1)) {
      sent = queue.shift();
      deliver(sent);
    }
    settle();
  }

  function endPause() {
    clearTimeout(pause);
    pause = null;
    send();
  }

  function act(name, value, { key = "", dragging = false, typing = false, edition = parts.edition } = {}) {
    const last = queue.at(-1);
    if (last?.name === name && last.key === key && (last.dragging || last.typing)) queue.pop();
    queue.push({ name, value, key, dragging, typing, edition, id: String(Math.random()) });
    clearTimeout(pause);
    pause = typing ? setTimeout(endPause, TYPING_PAUSE_MS) : null;
    send();
  }

  const report = (control, value, manner) => act(control.dataset.action, value, { key: keyOf(control), ...manner });
  const slide = (input, dragging) => report(input, JSON.parse(input.dataset.stops)[input.value], { dragging });

  function aimAt(target) {
    const control = target.closest("button[data-action], tr[data-action]");
    if (!control) return null;
    const { action: name, value } = control.dataset;
    return { name, value, key: keyOf(control), edition: parts.edition };
  }

  // A press is for the item that was under the pointer when it went down, whatever has been drawn there since.
  // The second click of a double click, or one made before the first is answered, hits no item again.
  function press({ target, detail }) {
    const aim = aimAt(target) && ((detail && aimed) || aimAt(target));
    aimed = null;
    if (!aim) return;
    const isSame = (other) => other?.name === aim.name && other.key === aim.key && other.value === aim.value;
    const isRepeat = (aim.key && [sent, ...queue].some(isSame)) || (detail > 1 && aim.key !== (pressed?.key ?? ""));
    if (isRepeat) return;
    pressed = aim;
    act(aim.name, aim.value, aim);
  }

  // Not on "change", which a slider that ends where it began does not fire.
  function letGo({ target }) {
    if (held === null || held !== target.dataset.action) return;
    held = null;
    slide(target, false);
  }

  // A box with data-on-enter reports on Enter or on leaving it, because "2,5" begins with a number that was not meant.
  function endEdit({ target }) {
    if (target !== editing) return;
    editing = null;
    report(target, target.value);
  }

  for (const type of ["change", "focusout"]) root.addEventListener(type, endEdit);
  root.addEventListener("input", ({ target }) => {
    if (!target.dataset.action) return;
    if ("onEnter" in target.dataset) return (editing = target);
    if (target.options) return report(target, target.value);
    if (target.type === "checkbox") return report(target, target.checked ? "on" : "");
    if (target.type !== "range") return report(target, target.value, { typing: true });
    held = target.dataset.action;
    slide(target, true);
  });
  for (const type of ["change", "pointerup", "focusout"]) root.addEventListener(type, letGo);
  root.addEventListener("pointerdown", ({ target }) => (aimed = aimAt(target)));
  root.addEventListener("click", press);
  root.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("tr") && press(event));

  const hooks = BEHAVIOURS[own]?.({ root, parts, box, act }) ?? {};
  const painters = { ...hooks.painters };
  for (const name of charts) painters[name] ??= vegaChart(box(name)).paint;

  function draw(changed) {
    const keepFocus = focusKeeper(root);
    Object.assign(parts, changed);
    for (const name of names.filter((name) => name in changed)) {
      if (painters[name]) painters[name](parts[name]);
      else morph(box(name), Object.assign(document.createElement("template"), { innerHTML: parts[name] }).content);
    }
    keepFocus();
    hooks.onDraw?.(changed);
    settle();
  }

  function answered(id) {
    if (sent?.id !== id) return;
    hooks.onAnswer?.(sent);
    sent = null;
    send();
  }

  const close = () => charts.forEach((name) => painters[name](""));
  return { root, draw, answered, close };
}

