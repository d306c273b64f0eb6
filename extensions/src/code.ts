/** Which files are offered, and the Python that opens them. */

import endings from "./endings.json";

export interface Entry {
  readonly name: string;
  readonly type: string;
}

export const SAMPLE = `import dqlab

# For your own data: dq = dqlab.scan("orders.csv")
dq = dqlab.datasets.load("weather").dq
dq`;

/** The reader goes by content, so the name decides only whether the menu offers a file. */
export function isOffered(entry: Entry): boolean {
  if (entry.type === "directory") return true;
  if (/\.tar\.\w+$/i.test(entry.name)) return false;
  return Object.values(endings).some((listed) => hasEnding(entry, listed));
}

/** A cell for each entry, for a notebook in the same folder. */
export function cellsFor(entries: readonly Entry[]): string[] {
  return entries.map((entry, index) => {
    const [noun, call] = opener(entry);
    const variable = index ? `${noun}${index + 1}` : noun;
    // dqlab would take a leading ~ for a home folder.
    const path = literal(entry.name.replace(/^~/, "./~"));
    return `${index ? "" : "import dqlab\n\n"}${variable} = dqlab.${call}(${path})\n${variable}`;
  });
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
