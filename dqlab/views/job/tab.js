// Below a long graph, the charts may be out of sight of the step that was picked.

BEHAVIOURS.job = ({ box }) => ({
  onAnswer: ({ name }) => name === "timing" && box("chart").scrollIntoView({ block: "nearest" }),
});
