// The Windows tab's timeline and its brush. It follows board.js.

function timeline(box, select) {
  let brush = null;
  const chart = vegaChart(box, () => brush?.shade);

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
    const [first, stop] = chart.spec().usermeta.span;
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
    chart.resume();
  });
  return chart.paint;
}

BEHAVIOURS.windows = ({ box, act }) => {
  const chart = Object.assign(box("chart"), { role: "group" });
  chart.ariaLabel = "Timeline. The arrow keys select a window, and with Shift a range.";
  chart.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10 }[event.key];
    if (!by) return;
    event.preventDefault();
    act(event.shiftKey ? "stretch" : "step", String(by));
  });
  const onDraw = (changed) => "chart" in changed && (chart.tabIndex = changed.chart ? 0 : -1);
  return { painters: { chart: timeline(chart, (span) => act("select", span)) }, onDraw };
};
