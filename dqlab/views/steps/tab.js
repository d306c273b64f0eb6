// The clipboard of the list of steps.

// A button that makes or undoes a step moves the page, so the rest of a double click must hit nothing.
function ignoreRepeatedClicks(root) {
  root.addEventListener("click", ({ target, detail }) => {
    if (detail !== 1 || !target.closest("button") || target.closest(".dq-pager")) return;
    const ignore = (event) => {
      if (event.detail < 2) return window.removeEventListener("click", ignore, true);
      event.preventDefault();
      event.stopPropagation();
    };
    window.addEventListener("click", ignore, true);
  });
}

BEHAVIOURS.steps = ({ root, parts }) => {
  ignoreRepeatedClicks(root);
  return { onAnswer: ({ name }) => name === "copy" && parts.parcel && copy(parts.parcel, root) };
};
