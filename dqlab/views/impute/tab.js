// The Impute tab's charts and clipboard. It follows board.js.

export function render({ model }) {
  const parts = [
    ...["columns", "lead", "pattern", "options", "comparing", "verdict", "leaders", "tradeoff", "absences"],
    ...["gap", "zoom", "cells", "offer", "filling", "receipt"],
  ];
  const chart = (box) => vegaChart(box).paint;
  const root = board(model, parts, { painters: { pattern: chart, tradeoff: chart, zoom: chart } });
  root.addEventListener("click", ({ target }) => {
    if (target.matches('[data-action="copy"]')) copy(root.querySelector(".dq-filled pre").textContent, root);
  });
  model.on("receipt", () => delete root.dataset.copy);
  return root;
}
