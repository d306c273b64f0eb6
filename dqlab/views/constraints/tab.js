// The Constraints tab's clipboard and download. It follows board.js.

async function copy(text, root) {
  delete root.dataset.copy;
  try {
    await navigator.clipboard.writeText(text);
    root.dataset.copy = "done";
  } catch {
    root.dataset.copy = "refused"; // A page served over plain HTTP has no clipboard.
  }
}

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
