// The Repair tab's clipboard and download, and its scrolling to a finding's fix.

BEHAVIOURS.repair = ({ root, parts }) => {
  ignoreRepeatedClicks(root);

  function onAnswer({ name }) {
    if (name === "copy" && parts.parcel) copy(parts.parcel, root);
    if (name === "download" && parts.parcel) download(parts.parcel, "fixes.yaml");
  }

  // The list cannot scroll until its tab is shown and has its style, which takes some frames.
  function reveal(frames = 120) {
    if (!parts.visit || !frames) return;
    const card = root.querySelector(`[data-key="${parts.visit.split("/")[0]}"]`);
    if (!card?.offsetHeight || getComputedStyle(card).display !== "grid") {
      return requestAnimationFrame(() => reveal(frames - 1));
    }
    card.parentNode.scrollTo(0, card.offsetTop);
    card.scrollIntoView({ block: "nearest" });
  }
  return { onAnswer, onDraw: (changed) => "visit" in changed && requestAnimationFrame(() => reveal()) };
};
