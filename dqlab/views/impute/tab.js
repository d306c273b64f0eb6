// The Impute tab's clipboard.

BEHAVIOURS.impute = ({ root }) => {
  root.addEventListener("click", ({ target }) => {
    if (target.matches('[data-action="copy"]')) copy(root.querySelector(".dq-filled pre").textContent, root);
  });
  return { onDraw: (changed) => "result" in changed && delete root.dataset.copy };
};
