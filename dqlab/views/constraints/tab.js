// The Constraints tab's clipboard and download.

BEHAVIOURS.constraints = ({ root, parts }) => ({
  onAnswer({ name }) {
    if (name === "copy" && parts.parcel) copy(parts.parcel, root);
    if (name === "download" && parts.parcel) download(parts.parcel, "rules.yaml");
    if (name === "rows") root.querySelector(".dq-failing")?.scrollIntoView({ block: "nearest" });
  },
});
