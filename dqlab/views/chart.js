// A chart on a board. A redraw does not blink, and does not drop a brush that is still being dragged.

// Vega's scripts come after the page is live, and once for all the views in a browser tab.
const VEGA = (window.dqlabVega ??= Promise.withResolvers());

// Lets the page answer the user between two long pieces of work.
const breathe = () => new Promise((go) => setTimeout(go));

async function loadVega(scripts) {
  if (VEGA.isLoaded) return;
  VEGA.isLoaded = true;
  for (const [name, source] of Object.entries(scripts)) {
    await breathe();
    // The parameters hide any module loader on the page, so that each library sets its global.
    if (!window[name]) new Function("define", "module", "exports", source).call(window);
  }
  VEGA.resolve();
}

// A spec as its `frame`, which names its data, and the `tables` that charts.filled wrote into it.
function takenApart(json) {
  const tables = [];
  const named = (key, value) =>
    key === "data" && typeof value?.values === "string" ? { name: `table${tables.push(value.values) - 1}` } : value;
  return { frame: JSON.stringify(JSON.parse(json), named), tables };
}

// While `overlay` gives an element, that stays on top and a new chart waits for `resume`.
function vegaChart(box, overlay = () => null) {
  let wanted = "";
  let drawn = "";
  let shown = null;
  let isDrawing = false;

  function replace(stage, next = null) {
    shown?.embedded.finalize();
    shown = next;
    box.replaceChildren(stage, ...(overlay() ? [overlay()] : []));
  }

  async function embed({ frame, tables }) {
    await VEGA.promise;
    await breathe();
    const stage = document.createElement("div");
    const datasets = Object.fromEntries(tables.map((table, at) => [`table${at}`, JSON.parse(table)]));
    const embedded = await vegaEmbed(stage, { ...JSON.parse(frame), datasets }, { actions: false });
    replace(stage, { frame, tables, embedded });
  }

  // Compiling a spec takes most of a redraw, and a slider or a stream changes only some rows.
  async function refill({ tables }) {
    const { view } = shown.embedded;
    tables.forEach((table, at) => table === shown.tables[at] || view.data(`table${at}`, JSON.parse(table)));
    shown.tables = tables;
    await view.resize().runAsync();
  }

  async function draw() {
    if (isDrawing || overlay() || wanted === drawn) return;
    isDrawing = true;
    drawn = wanted;
    try {
      const parts = drawn && takenApart(drawn);
      if (!parts) replace("");
      else await (parts.frame === shown?.frame ? refill(parts) : embed(parts));
    } catch (error) {
      replace(`Error. The chart could not be drawn: ${error.message}`);
    }
    isDrawing = false;
    draw();
  }

  function paint(json) {
    wanted = json;
    draw();
  }
  return { paint, resume: draw, spec: () => shown.embedded.spec };
}

