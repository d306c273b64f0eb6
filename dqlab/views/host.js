// The browser's half of relay.py: show the snapshot, ask Python for the live page, relay its patches.

const PATIENCE_MS = 20_000;
const text = (buffer) => new TextDecoder().decode(buffer);
const defined = (path) => path.split(".").reduce((owner, name) => owner?.[name], window) !== undefined;

function runScripts(globals, sources) {
  globals.forEach((path, index) => {
    // The parameters hide any module loader on the page, so that each library sets its global.
    if (!defined(path)) new Function("define", "module", "exports", text(sources[index])).call(window);
  });
  window.dqlabScriptsLoaded = true;
}

// `peer` is what Python runs in: a kernel or a server.
function host({ model, el }, peer) {
  el.classList.add("dq-host");
  el.innerHTML = `<div class="dq dq-waiting"><p class="dq-status" role="status"></p>${model.get("picture")}</div>`;
  const waiting = el.firstChild;
  function say(words, isFault = false) {
    waiting.firstChild.textContent = words;
    waiting.firstChild.classList.toggle("dq-stopped", isFault);
  }
  // Notebooks read single keys as commands, and cannot see a text box inside a shadow root.
  el.dataset.lmSuppressShortcuts = "true";
  el.addEventListener("keydown", (event) => event.stopPropagation());

  let live = null;
  let patience;

  function ask() {
    say("Starting the live view…");
    clearTimeout(patience);
    patience = setTimeout(() => say(`A snapshot: the ${peer} is busy or gone.`), PATIENCE_MS);
    model.send({ kind: "show", needsScripts: !window.dqlabScriptsLoaded });
  }

  async function drop() {
    if (live === null) return;
    const { stage, views, banner } = live;
    live = null;
    banner?.remove();
    stage.replaceWith(waiting);
    (await views).clear();
  }

  async function mount(json) {
    if (live !== null) return; // Another view of this widget asked.
    clearTimeout(patience);
    if (Bokeh.version !== json.version) {
      throw new Error(`this browser tab has loaded Bokeh ${Bokeh.version}, and the ${peer} has ${json.version}`);
    }
    const doc = Bokeh.require("document").Document.from_json(json);
    doc.on_change((event) => {
      // What came from Python is not `sync`. Sent back, it could undo a newer change there.
      if (event.sync && live?.doc === doc) model.send({ kind: "patch", patch: doc.create_json_patch([event]) });
    });
    const stage = el.appendChild(document.createElement("div"));
    live = { doc, stage, views: Bokeh.require("embed/standalone").add_document_standalone(doc, stage) };
    await live.views;
    if (live?.doc === doc) waiting.remove();
  }

  function fail(reason) {
    clearTimeout(patience);
    drop().catch(console.error);
    say(`A snapshot. The live view stopped: ${reason}.`, true);
  }

  // The snapshot is older than what is shown, and may be an all-clear that no longer holds.
  function freeze(reason) {
    if (live === null) return fail(reason);
    const { stage } = live;
    if (stage.inert) return;
    stage.inert = true;
    stage.style.setProperty("--dq-status", "hidden");
    const banner = el.insertBefore(waiting.cloneNode(), stage);
    banner.append(waiting.firstChild.cloneNode());
    banner.firstChild.classList.add("dq-stopped");
    banner.firstChild.textContent = `Not updated since ${new Date().toLocaleString()}: ${reason}.`;
    live.banner = banner;
  }

  async function receive(message, buffers) {
    try {
      if (message.kind === "scripts") runScripts(message.globals, buffers);
      if (message.kind === "document" && window.dqlabScriptsLoaded) await mount(JSON.parse(text(buffers[0])));
      if (message.kind === "patch") live?.doc.apply_json_patch(JSON.parse(text(buffers[0])));
      if (message.kind === "released") await Promise.all([drop(), ask()]);
      if (message.kind === "lost") freeze(message.reason);
      if (message.kind === "failed") fail(message.reason);
    } catch (error) {
      console.error(error);
      fail(error.message);
    }
  }

  const orphaned = () => fail("the kernel was restarted");
  model.on("msg:custom", receive);
  model.on("comm_live_update", orphaned);
  ask();
  return () => {
    model.off("msg:custom", receive);
    model.off("comm_live_update", orphaned);
    clearTimeout(patience);
    drop();
    model.send({ kind: "hide" });
  };
}
