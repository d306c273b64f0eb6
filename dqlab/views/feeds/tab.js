// The Feeds view's chart, and its signs of life. It follows board.js.

export function render({ model }) {
  answerPings(model);
  // With many feeds or a small window, the chart may be out of sight of the incident that was picked.
  const onAnswer = ({ name }, root) =>
    name === "incident" && root.querySelector(".dq-chart-part").scrollIntoView({ block: "nearest" });
  const root = board(model, ["status", ...PARTS], { painters: { chart: (box) => vegaChart(box).paint }, onAnswer });
  root.classList.add("dq-feeds");
  return root;
}
