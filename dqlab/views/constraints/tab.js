// The Constraints tab's download. It follows board.js.

function download(text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
  Object.assign(document.createElement("a"), { href, download: "rules.yaml" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function render({ model }) {
  function onAnswer({ name }, root) {
    if (name === "copy" && model.parcel) copy(model.parcel, root);
    if (name === "download" && model.parcel) download(model.parcel);
    if (name === "rows") root.querySelector(".dq-failing")?.scrollIntoView({ block: "nearest" });
  }
  return board(model, ["lead", "settings", "toolbar", "notice", "body", "receipt"], { onAnswer });
}
