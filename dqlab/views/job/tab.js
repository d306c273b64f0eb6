// The Job view's charts. It follows board.js.

export function render({ model }) {
  // Below a long graph, the charts may be out of sight of the step that was picked.
  const onAnswer = ({ name }, root) =>
    name === "timing" && root.querySelector(".dq-chart-part").scrollIntoView({ block: "nearest" });
  const root = board(model, PARTS, { painters: { chart: (box) => vegaChart(box).paint }, onAnswer });
  root.classList.add("dq-job");
  return root;
}
