// The Constraints tab's clipboard and download, and the way to what a click has opened.

BEHAVIOURS.constraints = ({ root, parts }) => ({
  onAnswer({ name, key }) {
    if (name === "copy" && parts.parcel) copy(parts.parcel, root);
    if (name === "download" && parts.parcel) download(parts.parcel, "rules.yaml");
    if (name === "expand") root.querySelector(`[data-key="${key}"] .dq-boxes > :nth-child(2) input`)?.focus();
    if (name === "rows") root.querySelector(".dq-failing")?.scrollIntoView({ block: "nearest" });
  },
});
