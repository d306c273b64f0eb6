// The Refresh tab's chart, and its signs of life. It follows board.js.

export function render({ model }) {
  answerPings(model);
  return board(model, PARTS, { painters: { chart: (box) => vegaChart(box).paint } });
}
