// A fill adds a step, which moves the page.

BEHAVIOURS.impute = ({ root }) => ignoreRepeatedClicks(root);
