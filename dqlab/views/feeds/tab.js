// With many feeds or a small window, the chart may be out of sight of the incident that was picked.

BEHAVIOURS.feeds = ({ box }) => ({
  onAnswer: ({ name }) => name === "incident" && box("chart").scrollIntoView({ block: "nearest" }),
});
