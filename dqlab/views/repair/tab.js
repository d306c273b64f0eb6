// The Repair tab's clipboard and download, and its scrolling to a finding's fix. It follows board.js.

export function render({ model }) {
  function onAnswer({ name }, root) {
    if (name === "copy" && model.parcel) copy(model.parcel, root);
    if (name === "download" && model.parcel) download(model.parcel, "fixes.yaml");
  }
  const root = board(model, PARTS, { onAnswer });

  // The list cannot scroll until its tab is shown and has its style, which takes some frames.
  function reveal(frames = 120) {
    if (!model.visit || !frames) return;
    const card = root.querySelector(`[data-key="${model.visit.split("/")[0]}"]`);
    if (!card?.offsetHeight || getComputedStyle(card).display !== "grid") {
      return requestAnimationFrame(() => reveal(frames - 1));
    }
    card.parentNode.scrollTo(0, card.offsetTop);
    card.scrollIntoView({ block: "nearest" });
  }
  model.on("visit", () => requestAnimationFrame(() => reveal()));
  reveal();
  return root;
}
