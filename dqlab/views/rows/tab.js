// The Rows tab: arrow keys among a column's bars, and the scrolling and the focus after a redraw.

BEHAVIOURS.rows = ({ root, box }) => {
  const grid = () => root.querySelector(".dq-data-grid");

  root.addEventListener("keydown", (event) => {
    const bars = [...(event.target.closest(".dq-bars")?.children ?? [])];
    const at = bars.indexOf(event.target);
    const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % bars.length, Home: 0, End: -1 }[event.key];
    if (at < 0 || next === undefined) return;
    event.preventDefault();
    bars.at(next).focus();
  });

  // The second click of a double click would let go of the bar that the first has picked.
  root.addEventListener("click", (event) => event.detail > 1 && event.target.closest(".dq-bars") && event.stopPropagation(), true);

  function onDraw(changed) {
    if ("rows_shown" in changed) grid()?.scrollTo({ top: 0 });
    if ("columns_shown" in changed) grid()?.scrollTo({ left: 0 });
    for (const name of ["detail", "notice"]) if (changed[name]) box(name).scrollIntoView({ block: "nearest" });
  }

  // These take their own button away, and the keyboard would have to start over.
  function onAnswer({ name }) {
    const isGone = ["drop", "clear", "cancel", "close", "dismiss", "undo"].includes(name);
    if (isGone && document.activeElement === document.body) grid()?.focus({ preventScroll: true });
  }
  return { onDraw, onAnswer };
};
