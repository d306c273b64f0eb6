// The Refresh tab's chart, and its signs of life. It follows board.js.

export function render({ model }) {
  const parts = ["lead", "settings", "problem", "streams", "chart", "caption", "toolbar", "table", "reasons", "form"];
  answerPings(model);
  return board(model, parts, { painters: { chart: (box) => vegaChart(box).paint } });
}
