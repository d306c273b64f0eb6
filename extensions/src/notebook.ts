/** A new notebook that holds some cells and runs them. */

import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { CodeCell } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";

import type { CellCode } from "./code";
import type { Lab } from "./lab";
import { attend } from "./reading";

// A folder named dqlab beside the notebook is found too, but has no origin.
const HAS_DQLAB = 'assert __import__("importlib.util").util.find_spec("dqlab").origin';
const NO_DQLAB =
  "**dqlab is not installed in this kernel.** Choose another with *Kernel > Change Kernel*, " +
  "or install it here with `%pip install path/to/dqlab`, and run the cell below.";

/** The notebook's kernel starts in `folder`, so the cells can name files relative to it. */
export async function runInNewNotebook(
  app: JupyterFrontEnd,
  lab: Lab,
  folder: string,
  codes: readonly CellCode[],
): Promise<NotebookPanel | undefined> {
  const kernelName = await pythonKernel(app);
  const panel: NotebookPanel | undefined = await app.commands.execute("notebook:create-new", {
    cwd: folder,
    kernelName,
  });
  if (!panel) return; // JupyterLab has said why, as for a folder that is read-only.

  const { content, context, sessionContext } = panel;
  await context.ready;
  const cells = context.model.sharedModel;
  cells.insertCells(0, codes.map((code) => ({ cell_type: "code", source: code.source({}), metadata: { trusted: true } })));
  const actions = lab.notebook.NotebookActions;
  // Running all would move on to the last cell, and scroll the top of the view away.
  const run = (cell: CodeCell) => actions.runCells(content, [cell], sessionContext);
  const ours = content.widgets.slice(0, codes.length) as CodeCell[];
  ours.forEach((cell, at) => {
    const afterRun = attend(cell, codes[at]!, () => void run(cell));
    // With the cell as its receiver, the connection ends when the cell does.
    actions.executed.connect((_, executed) => executed.cell === cell && afterRun(), cell);
  });
  await context.save();

  await sessionContext.ready;
  const kernel = sessionContext.session?.kernel;
  if (!kernel) return panel;
  const reply = await kernel.requestExecute({ code: HAS_DQLAB, silent: true, stop_on_error: false }).done;
  if (reply.content.status === "ok") {
    // One by one, so that a file that cannot be read does not keep the others from opening.
    void ours.reduce((earlier, cell) => earlier.then(() => run(cell)).catch(() => false), Promise.resolve(true));
  } else {
    cells.insertCell(0, { cell_type: "markdown", source: NO_DQLAB });
  }
  content.activeCellIndex = 0;
  return panel;
}

/** The user's default kernel, unless that is for another language. */
async function pythonKernel(app: JupyterFrontEnd): Promise<string> {
  const manager = app.serviceManager.kernelspecs;
  await manager.ready;
  const all = manager.specs?.kernelspecs ?? {};
  const candidates = [all[manager.specs?.default ?? ""], ...Object.values(all)];
  const found = candidates.find((spec) => spec?.language.toLowerCase().startsWith("python"));
  if (!found) throw new Error("dqlab needs a Python kernel, and this server has none.");
  return found.name;
}
