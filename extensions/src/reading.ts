/** What the reader says about a file, in plain lines, with a form for the options that it may ask for. */

import type { CodeCell, ICodeCellModel } from "@jupyterlab/cells";
import type { IOutput } from "@jupyterlab/nbformat";

import type { CellCode, Given, Option } from "./code";

// dqlab's errors about a file. Each is a whole sentence, to which a traceback adds nothing.
const ERRORS = ["BadValue", "BadType", "UnknownName", "FileProblem", "MissingFile", "MissingExtra"];
// Python puts the place before a warning, and the line of code under it.
const WARNING = /^\S.*?:\d+: UserWarning: (.*\n)(?: {2}.*\n)?/gm;
const FORM_STYLE = `display: flex; flex-wrap: wrap; align-items: end; gap: 6px 12px;
  margin: 8px 0 8px calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
  color: var(--jp-ui-font-color1); font: var(--jp-ui-font-size1) var(--jp-ui-font-family);`;
const CONTROL_STYLE = `box-sizing: border-box; height: 26px; padding: 0 8px; font: inherit; color: inherit;
  background: var(--jp-layout-color1); border: 1px solid var(--jp-border-color1); border-radius: 6px;`;

/** Gives what to call after each run of the cell. The form writes its options into the code, and calls `run`. */
export function attend(cell: CodeCell, code: CellCode, run: () => void): () => void {
  const text = cell.model.sharedModel;
  let written = text.getSource();
  const form = optionsForm(code.options, (given) => {
    text.setSource((written = code.source(given)));
    run();
  });
  // The form would overwrite what the user has typed into the cell.
  text.changed.connect(() => text.getSource() !== written && form.remove());

  return () => {
    const said = shorten(cell.model.outputs);
    const output = cell.node.querySelector(".jp-Cell-outputWrapper");
    if (!said || !code.options.length || text.getSource() !== written) return form.remove();
    const focused = form.querySelector<HTMLElement>(":focus");
    // After a warning comes the explorer, below which the form would be out of sight.
    output?.insertAdjacentElement(said === "error" ? "afterend" : "beforebegin", form);
    focused?.focus();
  };
}

/** Cuts the reader's error or warnings down to their words, and tells which there was. */
function shorten(outputs: ICodeCellModel["outputs"]): "error" | "warning" | null {
  let said: "error" | "warning" | null = null;
  const shortened = outputs.toJSON().map((output): IOutput => {
    if (output.output_type === "error" && ERRORS.includes(String(output.ename))) {
      said = "error";
      return { ...output, traceback: [String(output.evalue)] };
    }
    const whole = output.name === "stderr" ? [output.text].flat().join("") : "";
    const words = whole.replace(WARNING, "$1");
    if (words === whole) return output;
    said ??= "warning";
    return { ...output, text: words };
  });
  shortened.forEach((output, at) => {
    if (output.output_type === "error" || output.name === "stderr") outputs.set(at, output);
  });
  return said;
}

function optionsForm(options: readonly Option[], submit: (given: Given) => void): HTMLFormElement {
  const form = element("form", FORM_STYLE, { ariaLabel: "Reading options", autocomplete: "off" });
  // Or the notebook would take Enter and the arrow keys for its own commands.
  form.dataset.lmSuppressShortcuts = "true";
  form.addEventListener("keydown", (event) => event.stopPropagation());
  for (const option of options) {
    const label = element("label", "display: grid; gap: 2px;", {});
    label.append(element("span", "", { textContent: option.title }), control(option));
    form.append(label);
  }
  form.append(element("button", `${CONTROL_STYLE} border-color: var(--jp-brand-color1);`, { textContent: "Open again" }));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
  });
  return form;
}

function control({ name, title, hint = "", least, choices }: Option): HTMLElement {
  if (choices) {
    const picker = element("select", CONTROL_STYLE, { name, ariaLabel: title });
    for (const [words, value] of Object.entries({ "(find out)": "", ...choices })) {
      picker.append(element("option", "", { textContent: words, value }));
    }
    return picker;
  }
  const kind = least === undefined ? { spellcheck: false } : { type: "number", min: String(least) };
  const width = least === undefined ? 130 : 90;
  return element("input", `${CONTROL_STYLE} width: ${width}px;`, { name, placeholder: hint, ...kind });
}

function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  style: string,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.style.cssText = style;
  return made;
}
