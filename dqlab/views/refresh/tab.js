// The Refresh tab's chart, and its signs of life. It follows board.js.

export function render({ model }) {
  const parts = ["lead", "settings", "problem", "streams", "chart", "caption", "toolbar", "table", "reasons", "form"];
  // An answer and not a timer, which a browser slows down in the background.
  const answer = () => (model.pong = String(Math.random()));
  model.on("ping", answer);
  // After a reload the kernel may have given up.
  setTimeout(answer);
  return board(model, parts, { painters: { chart: (box) => vegaChart(box).paint } });
}
