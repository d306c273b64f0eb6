/** The commands, and their places in the file browser, the launcher and the palette. */

import type { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import type { ICommandPalette } from "@jupyterlab/apputils";
import type { IDocumentManager } from "@jupyterlab/docmanager";
import type { IFileBrowserFactory } from "@jupyterlab/filebrowser";
import type { ILauncher } from "@jupyterlab/launcher";

import { type CellCode, cellsFor, type Entry, isOffered, SAMPLE } from "./code";
import type { Lab } from "./lab";
import { runInNewNotebook } from "./notebook";

/** As in package.json: JupyterLab looks the container up by it. */
export const NAME = "dqlab-jupyterlab";

const OPEN = "dqlab:open";
const CHOOSE = "dqlab:choose";
const NEW = "dqlab:new";

// A table with a tick. The jp-icon classes follow the theme.
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24" fill="none" stroke-width="2">
  <path class="jp-icon3" stroke="#616161" d="M10 19H3V4h17v8M3 9h17M3 14h7M9 4v15"/>
  <path class="jp-icon-brand1" stroke="#1976d2" stroke-width="2.5" d="m12.5 17 3.5 3.5 6-7"/>
</svg>`;

export function plugin(lab: Lab): JupyterFrontEndPlugin<void> {
  return {
    id: `${NAME}:plugin`,
    description: "Opens data files with dqlab.",
    autoStart: true,
    requires: [lab.filebrowser.IFileBrowserFactory, lab.docmanager.IDocumentManager],
    optional: [lab.launcher.ILauncher, lab.apputils.ICommandPalette],
    activate(
      app: JupyterFrontEnd,
      browsers: IFileBrowserFactory,
      manager: IDocumentManager,
      launcher: ILauncher | null,
      palette: ICommandPalette | null,
    ) {
      addCommands(app, lab, browsers, manager);
      app.contextMenu.addItem({ command: OPEN, selector: ".jp-DirListing-item[data-isdir]", rank: 2 });
      launcher?.add({ command: NEW, args: { isLauncher: true } });
      for (const command of [OPEN, CHOOSE, NEW]) palette?.addItem({ command, category: "dqlab" });
    },
  };
}

function addCommands(
  app: JupyterFrontEnd,
  lab: Lab,
  browsers: IFileBrowserFactory,
  manager: IDocumentManager,
): void {
  const icon = new lab.ui.LabIcon({ name: `${NAME}:icon`, svgstr: ICON });
  const currentFolder = () => browsers.tracker.currentWidget?.model.path ?? "";
  const selected = () => [...(browsers.tracker.currentWidget?.selectedItems() ?? [])].filter(isOffered);

  const run = (folder: string, codes: readonly CellCode[]) =>
    runInNewNotebook(app, lab, folder, codes).catch((error: Error) =>
      lab.apputils.showErrorMessage("Cannot open with dqlab", error),
    );

  function open(entries: readonly (Entry & { path: string })[]) {
    const [first] = entries;
    return first && run(first.path.slice(0, -first.name.length).replace(/\/$/, ""), cellsFor(entries));
  }

  app.commands.addCommand(OPEN, {
    label: "Open with dqlab",
    icon: icon.bindprops({ stylesheet: "menuItem" }),
    isVisible: () => selected().length > 0,
    execute: () => open(selected()),
  });
  app.commands.addCommand(CHOOSE, {
    label: "Choose a File for dqlab…",
    async execute() {
      const title = "Open with dqlab";
      const chosen = await lab.filebrowser.FileDialog.getOpenFiles({ manager, title, defaultPath: currentFolder() });
      // With nothing selected the dialog gives the folder that it shows, which nobody chose to scan.
      return open(chosen.value?.filter((entry) => entry.type !== "directory") ?? []);
    },
  });
  app.commands.addCommand(NEW, {
    label: ({ isLauncher }) => (isLauncher ? "dqlab" : "New dqlab Notebook"),
    caption: "A notebook that explores the quality of a sample table",
    icon,
    execute: ({ cwd }) => run(typeof cwd === "string" ? cwd : currentFolder(), [SAMPLE]),
  });
}
