// A report's browser half. It follows chart.js, board.js and overview/tab.js, and computes nothing.

const data = JSON.parse(document.getElementById("data").textContent);
const painter = (box) => {
  const { paint } = vegaChart(box);
  return (spec) => paint(spec ? JSON.stringify(spec) : "");
};

// The Overview tab, answered from the file and not by a kernel.
function columns(place) {
  const [findings, toolbar, table] = [...place.children].map((part) => part.innerHTML);
  const overview = board(data.layout, ({ value, id }) => {
    open(value);
    overview.answered(id);
  });
  function open(position) {
    const { html = "", chart } = data.columns[position] ?? {};
    overview.draw({ selected: String(position), detail: html, "column-charts": chart ? JSON.stringify(chart) : "" });
  }
  overview.draw({ findings, toolbar, table });
  open(data.columns.findIndex(({ first }) => first));
  place.replaceWith(overview.root);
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

VEGA.resolve();
columns(document.getElementById("browser"));
for (const box of document.querySelectorAll("[data-chart]")) painter(box)(data.charts[box.dataset.chart]);
if (data.time) windows(document.getElementById("windows"), data.time);
// After Back, a browser would put the controls as they were left, beside figures that start afresh.
for (const control of document.querySelectorAll("input, select")) control.autocomplete = "off";
