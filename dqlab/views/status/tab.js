// The status page's grid, its selection and the age of its last run. The live page and the file share them.

BEHAVIOURS.project = ({ root, parts, box, act }) => {
  const chart = vegaChart(box("chart"));
  const rows = () => [...box("nights").querySelectorAll("tbody tr:not([hidden])")];
  const dates = () => JSON.parse(box("nights").querySelector("table")?.dataset.dates ?? "[]");
  const cellsOf = (row) => [...row.querySelectorAll("td")];
  let awaited = null;
  const selected = () => awaited ?? JSON.parse(parts.selected || "[]");

  function selectedCell() {
    const [table, date] = selected();
    const row = rows().find(({ dataset }) => dataset.key === table);
    return row && cellsOf(row)[dates().indexOf(date)];
  }

  function choose(cell, dragging) {
    const row = cell.parentNode;
    act("night", dates()[cellsOf(row).indexOf(cell)], { key: row.dataset.key, dragging });
  }

  // The nearest night with a load in that direction. Up and down, it is the nearest of the next row that has one.
  function neighbour(cell, key) {
    const filled = (row) => cellsOf(row).filter(({ title }) => title);
    const all = rows().filter((row) => row.querySelector("td[title]"));
    if (!cell) return all[0] && filled(all[0]).at(-1);
    const own = filled(cell.parentNode);
    const along = { ArrowLeft: own.indexOf(cell) - 1, ArrowRight: own.indexOf(cell) + 1, Home: 0, End: own.length - 1 };
    if (key in along) return own[along[key]];
    const row = all[all.indexOf(cell.parentNode) + (key === "ArrowUp" ? -1 : 1)];
    const distance = (other) => Math.abs(other.cellIndex - cell.cellIndex);
    return row && filled(row).sort((one, other) => distance(one) - distance(other))[0];
  }

  box("nights").addEventListener("click", ({ target }) => target.matches("td[title]") && choose(target, false));
  box("nights").addEventListener("keydown", (event) => {
    if (!/^(Arrow|Home|End)/.test(event.key)) return;
    event.preventDefault();
    const next = neighbour(selectedCell(), event.key);
    next?.scrollIntoView({ block: "nearest" });
    if (next) choose(next, true);
  });

  function filter() {
    const wanted = box("toolbar").querySelector("input")?.value.toLowerCase() ?? "";
    for (const row of box("nights").querySelectorAll("tbody tr")) row.hidden = !row.dataset.key.toLowerCase().includes(wanted);
  }
  box("toolbar").addEventListener("input", filter);

  // By the reader's clock, so that a file which is opened days later says so.
  function age() {
    const [line, warning] = [".dq-ago", ".dq-old"].map((name) => box("lead").querySelector(name));
    if (!line) return;
    const minutes = Math.trunc((line.dataset.time - Date.now()) / 60_000);
    const [size, unit] = Math.abs(minutes) < 90 ? [1, "minute"] : Math.abs(minutes) < 2880 ? [60, "hour"] : [1440, "day"];
    line.textContent = `, ${minutes ? new Intl.RelativeTimeFormat("en").format(Math.round(minutes / size), unit) : "just now"}`;
    warning.hidden = Date.now() <= warning.dataset.due;
  }
  // Only while it is in sight, so that a view which is gone leaves no timer behind.
  let clock;
  new IntersectionObserver((seen) => {
    clearInterval(clock);
    if (seen.at(-1).isIntersecting) clock = setInterval(age, 60_000);
    age();
  }).observe(root);

  function paintTrend() {
    const params = [{ name: "selected", value: JSON.parse(parts.selected || "[]")[1] ?? "" }];
    chart.paint(parts.chart ? JSON.stringify({ ...JSON.parse(parts.chart), params }) : "");
  }

  function onDraw(changed) {
    if ("selected" in changed) paintTrend();
    filter();
    age();
  }

  // The mark moves at once, and Python follows.
  function onSettle(waiting) {
    const night = waiting.findLast(({ name }) => name === "night");
    awaited = night ? [night.key, night.value] : null;
    for (const old of root.querySelectorAll("[aria-current]")) old.removeAttribute("aria-current");
    const rule = box("night").querySelector(`tr[data-value="${selected()[2]}"]`);
    for (const one of [selectedCell(), rule]) one?.setAttribute("aria-current", "true");
  }

  // With many tables, what was asked for may be out of sight.
  function onAnswer({ name, dragging }) {
    const part = { night: "night", rule: "rule", explore: "table" }[name];
    if (part && !dragging) box(part).scrollIntoView({ block: "nearest" });
  }

  const painters = { chart: (json) => (json ? paintTrend() : chart.paint("")) };
  return { painters, onDraw, onSettle, onAnswer };
};
