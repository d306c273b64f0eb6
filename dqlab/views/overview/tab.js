// The findings, the table of columns and the open column's figures. Python writes (and escapes) the HTML.

const words = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

function sortKey(cell) {
  const number = cell.dataset.number;
  if (number === undefined) return cell.textContent;
  if (/^-?\d+$/.test(number)) return BigInt(number); // Exact beyond 2**53.
  const value = parseFloat(number.replace("inf", "Infinity"));
  return Number.isNaN(value) ? null : value;
}

function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null); // Blanks come last either way.
  return direction * (typeof a === "string" ? words.compare(a, b) : (a > b) - (a < b));
}

// Replaces a part's content, keeping the user's place in it.
function refill(part, html, arrange = () => {}) {
  const scrolled = part.querySelector(".dq-scroll")?.scrollTop ?? 0;
  const focused = part.querySelector(":focus")?.dataset.position;
  part.innerHTML = html;
  arrange();
  if (scrolled) part.querySelector(".dq-scroll")?.scrollTo(0, scrolled);
  if (focused) part.querySelector(`[data-position="${focused}"]`)?.focus({ preventScroll: true });
}

const BARS = 'path[role="button"]';

// A list is one stop of the Tab key, and the arrow keys move within it.
function oneStop(items, current = items[0]) {
  for (const item of items) item.tabIndex = item === current ? 0 : -1;
}

function walk(event) {
  const kind = [BARS, ".dq-columns tr[data-position]:not([hidden])"].find((one) => event.target.matches(one));
  if (!kind) return;
  const items = [...event.target.parentNode.querySelectorAll(kind)];
  const at = items.indexOf(event.target);
  const [before, after] = [Math.max(at - 1, 0), Math.min(at + 1, items.length - 1)];
  const next = { ArrowUp: before, ArrowLeft: before, ArrowDown: after, ArrowRight: after, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  oneStop(items, items.at(next));
  items.at(next).focus();
}

BEHAVIOURS.overview = ({ root, parts, box, act }) => {
  root.classList.add("dq-live");
  const [findings, toolbar, table, detail, charts] = ["findings", "toolbar", "table", "detail", "column-charts"].map(box);
  detail.classList.add("dq-detail");
  let selected = -1;
  const rows = () => [...table.querySelectorAll("tbody tr")];
  let order = null;

  function placeStop() {
    const shown = rows().filter((row) => !row.hidden);
    oneStop(shown, shown.find((row) => row.ariaCurrent === "true"));
  }

  function filter() {
    const search = toolbar.querySelector("input");
    const wanted = search.value.trim().toLowerCase();
    const all = rows();
    for (const row of all) {
      const [name, meaning] = row.cells;
      const isNamed = name.title.toLowerCase().includes(wanted);
      row.hidden = !isNamed && ![meaning.textContent, meaning.dataset.kind].includes(wanted);
    }
    const matches = all.filter((row) => !row.hidden).length;
    const hint = all.length ? "click one for its charts, or a header to sort" : "";
    toolbar.querySelector("span").textContent = wanted ? `${matches || "none"} of ${all.length} match` : hint;
    search.hidden = !all.length;
    placeStop();
  }

  function sort() {
    for (const header of table.querySelectorAll("th")) {
      const sorted = header.cellIndex === order?.index;
      header.ariaSort = sorted ? (order.direction > 0 ? "ascending" : "descending") : null;
    }
    const keyed = rows().map((row) => ({ row, key: order && sortKey(row.cells[order.index]) }));
    keyed.sort((a, b) => compare(a.key, b.key, order?.direction) || a.row.dataset.position - b.row.dataset.position);
    table.querySelector("tbody")?.append(...keyed.map(({ row }) => row));
  }

  function highlight() {
    for (const row of rows()) row.ariaCurrent = String(Number(row.dataset.position) === selected);
    placeStop();
    // Dimmed until the kernel has answered a click.
    detail.ariaBusy = String(detail.firstChild?.dataset.column !== String(selected));
  }

  function reveal() {
    const [box, row] = [table.firstChild, table.querySelector('[aria-current="true"]')];
    if (!row) return;
    const top = row.getBoundingClientRect().top - box.getBoundingClientRect().top;
    if (top < row.offsetHeight || top + row.offsetHeight > box.clientHeight) box.scrollBy(0, top - box.clientHeight / 2);
  }

  function sortBy(index) {
    // Figures start with the largest and names with A; a third click restores the data's own order.
    const first = rows()[0].cells[index].dataset.number === undefined ? 1 : -1;
    if (order?.index !== index) order = { index, direction: first };
    else order = order.direction === first ? { index, direction: -first } : null;
    sort();
    table.firstChild.scrollTo(0, 0);
  }

  function activate({ target }) {
    if (target.matches(BARS)) return act("bar", target.dataset.link);
    if (target.dataset.action) return; // board.js reports it.
    const header = target.closest("th[tabindex]");
    const row = target.closest("tr[data-position]");
    const { finding } = target.dataset;
    if (finding) {
      act("fix", `${row?.dataset.position ?? -1} ${finding}`);
      return;
    }
    if (header) sortBy(header.cellIndex);
    if (!row) return;
    act("column", row.dataset.position);
    if (findings.contains(row)) reveal();
    detail.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  // The row is marked at once, before the kernel has answered the click.
  function onSettle(waiting) {
    selected = Number(waiting.findLast(({ name }) => name === "column")?.value ?? parts.selected);
    highlight();
  }

  // Vega keeps each mark's row on its element.
  function linkBars() {
    for (const bar of charts.querySelectorAll('.role-mark > path[fill="transparent"]')) {
      const { link, value, rows } = bar.__data__.datum;
      bar.role = link && parts.has_rows ? "button" : null;
      bar.dataset.link = link;
      bar.ariaLabel = `${value}: ${rows}${bar.role ? ". See the rows" : ""}`;
      bar.removeAttribute("tabindex");
    }
    for (const layer of charts.querySelectorAll(".role-mark")) oneStop([...layer.querySelectorAll(BARS)]);
  }

  const painters = {
    findings: (html) => refill(findings, html),
    table: (html) => refill(table, html, () => [sort, filter].forEach((step) => step())),
    detail: (html) => refill(detail, html),
  };
  // The table cannot scroll until it is on the page and has its style.
  const placed = new ResizeObserver(() => {
    if (!(table.firstChild?.scrollHeight > table.firstChild?.clientHeight)) return;
    placed.disconnect();
    reveal();
  });
  placed.observe(table);
  toolbar.addEventListener("input", filter);
  root.addEventListener("click", activate);
  root.addEventListener("keydown", walk);
  new MutationObserver(linkBars).observe(charts, { childList: true, subtree: true });
  root.addEventListener("keydown", (event) => event.key === "Enter" && !event.target.matches("button") && activate(event));
  return { painters, onSettle };
};
