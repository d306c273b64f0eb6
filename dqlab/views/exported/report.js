// A report's browser half. It follows chart.js, board.js and column_browser.js, and computes nothing.

const data = JSON.parse(document.getElementById("data").textContent);
const painter = (box) => {
  const { paint } = vegaChart(box);
  return (spec) => paint(spec ? JSON.stringify(spec) : "");
};

// The column browser's model, answered from the file and not by a kernel.
function columns(place) {
  const [findings, table] = [...place.children].map((part) => part.innerHTML);
  const paint = painter(document.getElementById("column-charts"));
  const listeners = {};
  let selected = -1;
  const model = {
    findings,
    table,
    detail: "",
    on: (name, listener) => (listeners[name] = listener),
    get selected() {
      return selected;
    },
    set selected(position) {
      selected = position;
      this.detail = `<div data-column="${position}">${data.columns[position]?.html ?? ""}</div>`;
      listeners.detail?.();
      paint(data.columns[position]?.chart);
    },
  };
  model.selected = data.columns.findIndex(({ first }) => first);
  place.replaceWith(render({ model }));
}

function windows(root, { lines, stops }) {
  const [picker, slider] = ["select", "input"].map((tag) => root.querySelector(tag));
  const paint = painter(root.querySelector(".dq-chart-part"));
  function draw() {
    const [{ chart, caption }, stop] = [lines[picker.value], stops[slider.value]];
    if (chart) chart.vconcat[1].data.values = JSON.stringify(stop.strip);
    paint(chart);
    restore(slider, true);
    root.querySelector(".dq-caption-part").innerHTML = caption;
    const figures = root.querySelector(".dq-figures-part");
    figures.innerHTML = stop.score;
    figures.querySelector("tbody")?.insertAdjacentHTML("afterbegin", stop.metrics[picker.value]);
  }
  root.addEventListener("input", draw);
  draw();
}

columns(document.getElementById("browser"));
for (const box of document.querySelectorAll("[data-chart]")) painter(box)(data.charts[box.dataset.chart]);
if (data.time) windows(document.getElementById("windows"), data.time);
