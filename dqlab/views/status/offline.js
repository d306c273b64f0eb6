// The status file's browser half. It answers the page's actions from the parts that were drawn ahead.

const data = JSON.parse(document.getElementById("data").textContent);
const tables = new Map(data.tables);
const NO_RULE = { rule: "", chart: "", caption: "", rows: "" };
const NO_NIGHT = { ...NO_RULE, night: "", table: "", selected: "" };
let [table, date, rule] = data.first ? [data.first.slice(11), data.first.slice(0, 10)] : [];

function nightParts() {
  if (table === undefined) return { ...NO_NIGHT, night: data.start.night };
  const night = data.nights[`${date} ${table}`];
  rule ??= night?.first;
  const selected = JSON.stringify([table, date, rule]);
  if (!night) return { ...NO_NIGHT, selected, night: data.absent };
  const { trend, ...own } = data.rules[rule] ?? { rule: rule ? data.absent : "" };
  return { ...NO_NIGHT, selected, night: night.night, ...own, ...data.trends[trend] };
}

function answer({ name, key, value }) {
  if (name === "page") return data.pages[value];
  if (name === "explore") return { ...NO_NIGHT, table: tables.get(key) ?? data.absent };
  if (name === "rule") rule = value;
  if (name !== "night") return nightParts();
  [table, date, rule] = [key, value];
  return { ...data.pages[data.nights[`${date} ${table}`]?.page], ...nightParts() };
}

const page = board(data.layout, (action) => {
  page.draw(answer(action));
  page.answered(action.id);
});
document.getElementById("page").replaceWith(page.root);
page.draw({ ...data.start, ...data.pages[0], ...nightParts() });
VEGA.resolve();
