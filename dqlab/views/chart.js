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

// About the width of a row of charts as charts.py lays it out, with its labels.
const USUAL_WIDTH = 860;

// Plots narrow or widen to the `room` there is, so that their text need not be scaled.
function stretchOf({ usermeta }, room) {
  if (!usermeta?.plots || !room) return 1;
  return Math.min(Math.max(1 + (room - USUAL_WIDTH) / usermeta.plots, 0.45), 1.25);
}

// A spec as its `frame`, which names its data, and the `tables` that charts.filled wrote into it.
function takenApart(json, room) {
  const [spec, tables] = [JSON.parse(json), []];
  const stretch = stretchOf(spec, room);
  function named(key, value) {
    if (key === "width" && typeof value === "number") return Math.round(value * stretch);
    const isTable = key === "data" && typeof value?.values === "string";
    return isTable ? { name: `table${tables.push(value.values) - 1}` } : value;
  }
  return { frame: JSON.stringify(spec, named), tables };
}

// While `overlay` gives an element, that stays on top and a new chart waits for `resume`.
function vegaChart(box, overlay = () => null) {
  let wanted = "";
  let drawn = "";
  let shown = null;
  let isDrawing = false;
  let room = 0;

  function replace(stage, next = null) {
    shown?.embedded.finalize();
    shown = next;
    box.replaceChildren(stage, ...(overlay() ? [overlay()] : []));
  }

  async function embed({ frame, tables }) {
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

  // Not by as little as a scroll bar, which a redraw may itself bring.
  const isResized = () => drawn && box.clientWidth && Math.abs(box.clientWidth - room) > 24;
  new ResizeObserver(() => draw()).observe(box);

  async function draw() {
    if (isDrawing || overlay() || (wanted === drawn && !isResized())) return;
    isDrawing = true;
    if (wanted) await VEGA.promise.then(breathe); // By then the box is on the page, and has its width.
    [drawn, room] = [wanted, box.clientWidth || room];
    try {
      const parts = drawn && takenApart(drawn, room);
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

