// The Constraints tab's download. It follows board.js.

export function render({ model }) {
  function onAnswer({ name }, root) {
    if (name === "copy" && model.parcel) copy(model.parcel, root);
    if (name === "download" && model.parcel) download(model.parcel, "rules.yaml");
    if (name === "rows") root.querySelector(".dq-failing")?.scrollIntoView({ block: "nearest" });
  }
  return board(model, PARTS, { onAnswer });
}
