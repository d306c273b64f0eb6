/** Which files are offered, and the Python that opens them. */

import endings from "./endings.json";

export interface Entry {
  readonly name: string;
  readonly type: string;
}

/** A reading option. It takes one of its `choices`, which are Python, or a whole number from `least`, or text. */
export interface Option {
  readonly name: string;
  readonly title: string;
  readonly hint?: string;
  readonly least?: number;
  readonly choices?: Readonly<Record<string, string>>;
}

/** The text of a form's controls, by the option's name. */
export type Given = Readonly<Record<string, string>>;

export interface CellCode {
  readonly options: readonly Option[];
  source(given: Given): string;
}

export const SAMPLE: CellCode = {
  options: [],
  source: () => `import dqlab

# For your own data: dq = dqlab.scan("orders.csv")
dq = dqlab.datasets.load("weather").dq
dq`,
};

const COLUMNAR = ["parquet", "pq", "arrow", "arrows", "feather", "ipc"];
const WORKBOOKS = ["xls", "xlsx", "xlsm", "xlsb", "ods"];
const SHEET: Option = { name: "sheet", title: "Sheet", hint: "its name" };
const OF_TEXT: readonly Option[] = [
  { name: "encoding", title: "Encoding", hint: "such as cp1252" },
  { name: "separator", title: "Separator", hint: "such as ; or tab" },
];
const OF_LAYOUT: readonly Option[] = [
  { name: "table_number", title: "Table number", least: 1 },
  { name: "skip_rows", title: "Skip rows", least: 0 },
  { name: "header", title: "Header", choices: { yes: "True", no: "False" } },
  { name: "decimal", title: "Decimal", choices: { point: '"."', comma: '","' } },
  { name: "day_first", title: "Day first", choices: { yes: "True", no: "False" } },
];

/** The reader goes by content, so the name decides only whether the menu offers a file. */
export function isOffered(entry: Entry): boolean {
  if (entry.type === "directory") return true;
  if (/\.tar\.\w+$/i.test(entry.name)) return false;
  return Object.values(endings).some((listed) => hasEnding(entry, listed));
}

/** A cell for each entry, for a notebook in the same folder. */
export function cellsFor(entries: readonly Entry[]): CellCode[] {
  return entries.map((entry, index) => {
    const [noun, call] = opener(entry);
    const variable = index ? `${noun}${index + 1}` : noun;
    // dqlab would take a leading ~ for a home folder.
    const path = literal(entry.name.replace(/^~/, "./~"));
    const options = call === "scan" ? optionsFor(entry) : [];
    function source(given: Given): string {
      const all = [path, ...options.flatMap((option) => keyword(option, given[option.name]))].join(", ");
      return `${index ? "" : "import dqlab\n\n"}${variable} = dqlab.${call}(${all})\n${variable}`;
    }
    return { options, source };
  });
}

function optionsFor(entry: Entry): readonly Option[] {
  if (hasEnding(entry, COLUMNAR)) return [];
  if (hasEnding(entry, WORKBOOKS)) return [SHEET, ...OF_LAYOUT];
  // A folder or an archive may hold either.
  const isEither = entry.type === "directory" || hasEnding(entry, ["zip"]);
  return [...OF_TEXT, ...(isEither ? [SHEET] : []), ...OF_LAYOUT];
}

/** None for a blank. What is typed becomes a literal, and so never code. */
function keyword({ name, least, choices }: Option, text: string | undefined): string[] {
  if (!text) return [];
  if (choices) return [`${name}=${text}`];
  if (least !== undefined) return [`${name}=${Number(text)}`];
  return [`${name}=${literal(name === "separator" && /^(tab|\\t)$/i.test(text) ? "\t" : text)}`];
}

function opener(entry: Entry): [variable: string, call: string] {
  if (hasEnding(entry, endings.monitor)) return ["monitor", "Monitor.load"];
  // scan keeps the rows of a small file, and summarises a large one in bounded memory.
  return ["dq", hasEnding(entry, endings.state) ? "load" : "scan"];
}

function hasEnding(entry: Entry, listed: readonly string[]): boolean {
  return entry.type !== "directory" && listed.some((ending) => entry.name.toLowerCase().endsWith(`.${ending}`));
}

/** JSON's escapes are Python's too. What is invisible, or a line break to IPython, is spelled out as well. */
function literal(text: string): string {
  return JSON.stringify(text).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\U${character.codePointAt(0)!.toString(16).padStart(8, "0")}`,
  );
}
