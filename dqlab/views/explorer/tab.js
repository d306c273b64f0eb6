// The explorer's tabs. The browser switches them at once, and Python follows.

BEHAVIOURS.explorer = ({ root }) => {
  root.addEventListener("keydown", (event) => {
    const tabs = [...root.querySelectorAll('[role="tab"]')];
    const at = tabs.indexOf(event.target);
    const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key];
    if (at < 0 || next === undefined) return;
    event.preventDefault();
    tabs.at(next).focus();
  });

  function onSettle(waiting) {
    const list = root.querySelector('[role="tablist"]');
    const open = waiting.findLast(({ name }) => name === "tab")?.value ?? list?.dataset.open;
    for (const tab of list?.children ?? []) {
      const isOpen = tab.dataset.value === open;
      Object.assign(tab, { ariaSelected: String(isOpen), tabIndex: isOpen ? 0 : -1 });
      root.querySelector(`#${tab.getAttribute("aria-controls")}`).hidden = !isOpen;
    }
  }
  return { onSettle };
};
