// The Impute tab's charts and clipboard. It follows board.js.

export function render({ model }) {
  const chart = (box) => vegaChart(box).paint;
  const root = board(model, PARTS, { painters: { pattern: chart, tradeoff: chart, zoom: chart } });
  root.addEventListener("click", ({ target }) => {
    if (target.matches('[data-action="copy"]')) copy(root.querySelector(".dq-filled pre").textContent, root);
  });
  model.on("result", () => delete root.dataset.copy);
  return root;
}
