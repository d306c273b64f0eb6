// The browser's half of session.py: show the snapshot, ask Python for the live page, and draw its components.

const PATIENCE_MS = 20_000;
// Mostly the page is live sooner, and drawing the snapshot would only hold it up.
const SNAPSHOT_AFTER_MS = 400;

// `peer` is what Python runs in: a kernel or a server. The caller passes on what that sends, to `receive`.
function host(el, picture, peer, send) {
  const waiting = Object.assign(document.createElement("div"), { className: "dq dq-waiting" });
  waiting.innerHTML = '<p class="dq-status" role="status"></p>';
  const late = setTimeout(() => display(waiting), SNAPSHOT_AFTER_MS);
  function display(shown) {
    clearTimeout(late);
    if (shown === waiting && !waiting.childNodes[1]) waiting.insertAdjacentHTML("beforeend", picture);
    el.classList.add("dq-host");
    el.replaceChildren(shown);
  }
  const standIn = picture ? "A snapshot" : "Nothing to show";
  function say(words, isFault = false) {
    waiting.firstChild.textContent = words;
    waiting.firstChild.classList.toggle("dq-stopped", isFault);
  }
  // Notebooks read single keys as commands, and cannot see a text box inside a shadow root.
  el.dataset.lmSuppressShortcuts = "true";
  el.addEventListener("keydown", (event) => event.stopPropagation());

  const boards = new Map();
  let stage = null;
  let patience;

  function ask() {
    say("Starting the live view…");
    clearTimeout(patience);
    patience = setTimeout(() => say(`${standIn}: the ${peer} is busy or gone.`), PATIENCE_MS);
    send({ kind: "show" });
  }

  function drop() {
    clearTimeout(patience);
    for (const one of boards.values()) one.close();
    boards.clear();
    stage = null;
    display(waiting);
  }

  // In a shadow root, so that its style is its own.
  function place({ root, stylesheet }, slot) {
    const style = Object.assign(document.createElement("style"), { textContent: stylesheet });
    slot.attachShadow({ mode: "open" }).append(style, root);
  }

  function draw({ name, layout, stylesheet, parts }) {
    if (layout && !boards.has(name)) {
      const made = { ...board(layout, (action) => send({ kind: "act", component: name, ...action })), stylesheet };
      const slots = [...boards.values()].map(({ root }) => root.querySelector(`[data-component="${name}"]`));
      const slot = slots.find(Boolean);
      if (slot) place(made, slot);
      boards.set(name, made);
    }
    boards.get(name)?.draw(parts);
  }

  function remove(name) {
    boards.get(name)?.close();
    boards.delete(name);
  }

  function goLive(page) {
    if (stage !== null || !boards.has(page)) return; // Another view of this widget asked.
    clearTimeout(patience);
    stage = document.createElement("div");
    place(boards.get(page), stage);
    display(stage);
    // After the next frame, which shows the page.
    requestAnimationFrame(() => setTimeout(() => VEGA.isLoaded || send({ kind: "scripts" })));
  }

  function fail(reason) {
    drop();
    say(`${standIn}. The live view stopped: ${reason}.`, true);
  }

  // The snapshot is older than what is shown, and may be an all-clear that no longer holds.
  function freeze(reason) {
    if (stage === null) return fail(reason);
    if (stage.inert) return;
    stage.inert = true;
    stage.style.setProperty("--dq-status", "hidden");
    const banner = el.insertBefore(waiting.cloneNode(), stage);
    banner.append(waiting.firstChild.cloneNode());
    banner.firstChild.classList.add("dq-stopped");
    banner.firstChild.textContent = `Not updated since ${new Date().toLocaleString()}: ${reason}.`;
  }

  async function receive(message) {
    try {
      if (message.kind === "draw") message.components.forEach(draw);
      if (message.kind === "remove") message.names.forEach(remove);
      if (message.kind === "live") goLive(message.page);
      if (message.kind === "answered") boards.forEach((one) => one.answered(message.id));
      if (message.kind === "scripts") await loadVega(message.scripts);
      // An answer and not a timer, which a browser slows down in the background.
      if (message.kind === "ping") send({ kind: "pong" });
      if (message.kind === "lost") freeze(message.reason);
      if (message.kind === "failed") fail(message.reason);
      if (message.kind === "released") {
        drop();
        ask();
      }
    } catch (error) {
      console.error(error);
      fail(error.message);
    }
  }

  function leave() {
    drop();
    send({ kind: "hide" });
  }
  return { ask, receive, leave };
}

