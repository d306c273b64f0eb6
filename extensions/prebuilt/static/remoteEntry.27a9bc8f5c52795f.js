// Built from extensions/src by `make extension`. Do not edit.
"use strict";
(() => {
  // src/lab.ts
  async function borrow(scope2) {
    async function load(name) {
      const [shared] = Object.values(scope2[`@jupyterlab/${name}`] ?? {});
      if (!shared) throw new Error(`dqlab needs @jupyterlab/${name}, which this application does not share.`);
      return (await shared.get())();
    }
    return {
      apputils: await load("apputils"),
      docmanager: await load("docmanager"),
      filebrowser: await load("filebrowser"),
      launcher: await load("launcher"),
      notebook: await load("notebook"),
      ui: await load("ui-components")
    };
  }

  // src/endings.json
  var endings_default = {
    table: [
      "csv",
      "tsv",
      "tab",
      "psv",
      "txt",
      "dat",
      "fwf",
      "json",
      "jsonl",
      "ndjson",
      "parquet",
      "pq",
      "arrow",
      "arrows",
      "feather",
      "ipc",
      "xls",
      "xlsx",
      "xlsm",
      "xlsb",
      "ods"
    ],
    packed: ["gz", "bz2", "zst", "lz4", "xz", "zip"],
    state: ["dq"],
    monitor: ["dqm", "monitor"]
  };

  // src/code.ts
  var SAMPLE = `import dqlab

# For your own data: dq = dqlab.scan("orders.csv")
dq = dqlab.datasets.load("weather").dq
dq`;
  function isOffered(entry) {
    if (entry.type === "directory") return true;
    if (/\.tar\.\w+$/i.test(entry.name)) return false;
    return Object.values(endings_default).some((listed) => hasEnding(entry, listed));
  }
  function cellsFor(entries) {
    return entries.map((entry, index) => {
      const [noun, call] = opener(entry);
      const variable = index ? `${noun}${index + 1}` : noun;
      const path = literal(entry.name.replace(/^~/, "./~"));
      return `${index ? "" : "import dqlab\n\n"}${variable} = dqlab.${call}(${path})
${variable}`;
    });
  }
  function opener(entry) {
    if (hasEnding(entry, endings_default.monitor)) return ["monitor", "Monitor.load"];
    return ["dq", hasEnding(entry, endings_default.state) ? "load" : "scan"];
  }
  function hasEnding(entry, listed) {
    return entry.type !== "directory" && listed.some((ending) => entry.name.toLowerCase().endsWith(`.${ending}`));
  }
  function literal(text) {
    return JSON.stringify(text).replace(
      /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
      (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, "0")}`
    );
  }

  // src/notebook.ts
  var HAS_DQLAB = 'assert __import__("importlib.util").util.find_spec("dqlab").origin';
  var NO_DQLAB = "**dqlab is not installed in this kernel.** Choose another with *Kernel > Change Kernel*, or install it here with `%pip install path/to/dqlab`, and run the cell below.";
  async function runInNewNotebook(app, lab, folder, sources) {
    const kernelName = await pythonKernel(app);
    const panel = await app.commands.execute("notebook:create-new", {
      cwd: folder,
      kernelName
    });
    if (!panel) return;
    const { content, context, sessionContext } = panel;
    await context.ready;
    const cells = context.model.sharedModel;
    const code = sources.map((source) => ({ cell_type: "code", source, metadata: { trusted: true } }));
    cells.insertCells(0, code);
    await context.save();
    await sessionContext.ready;
    const kernel = sessionContext.session?.kernel;
    if (!kernel) return panel;
    const reply = await kernel.requestExecute({ code: HAS_DQLAB, silent: true, stop_on_error: false }).done;
    if (reply.content.status === "ok") {
      const ours = content.widgets.slice(0, sources.length);
      void lab.notebook.NotebookActions.runCells(content, ours, sessionContext);
    } else {
      cells.insertCell(0, { cell_type: "markdown", source: NO_DQLAB });
    }
    content.activeCellIndex = 0;
    return panel;
  }
  async function pythonKernel(app) {
    const manager = app.serviceManager.kernelspecs;
    await manager.ready;
    const all = manager.specs?.kernelspecs ?? {};
    const candidates = [all[manager.specs?.default ?? ""], ...Object.values(all)];
    const found = candidates.find((spec) => spec?.language.toLowerCase().startsWith("python"));
    if (!found) throw new Error("dqlab needs a Python kernel, and this server has none.");
    return found.name;
  }

  // src/plugin.ts
  var NAME = "dqlab-jupyterlab";
  var OPEN = "dqlab:open";
  var CHOOSE = "dqlab:choose";
  var NEW = "dqlab:new";
  var ICON = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24" fill="none" stroke-width="2">
  <path class="jp-icon3" stroke="#616161" d="M10 19H3V4h17v8M3 9h17M3 14h7M9 4v15"/>
  <path class="jp-icon-brand1" stroke="#1976d2" stroke-width="2.5" d="m12.5 17 3.5 3.5 6-7"/>
</svg>`;
  function plugin(lab) {
    return {
      id: `${NAME}:plugin`,
      description: "Opens data files with dqlab.",
      autoStart: true,
      requires: [lab.filebrowser.IFileBrowserFactory, lab.docmanager.IDocumentManager],
      optional: [lab.launcher.ILauncher, lab.apputils.ICommandPalette],
      activate(app, browsers, manager, launcher, palette) {
        addCommands(app, lab, browsers, manager);
        app.contextMenu.addItem({ command: OPEN, selector: ".jp-DirListing-item[data-isdir]", rank: 2 });
        launcher?.add({ command: NEW, args: { isLauncher: true } });
        for (const command of [OPEN, CHOOSE, NEW]) palette?.addItem({ command, category: "dqlab" });
      }
    };
  }
  function addCommands(app, lab, browsers, manager) {
    const icon = new lab.ui.LabIcon({ name: `${NAME}:icon`, svgstr: ICON });
    const currentFolder = () => browsers.tracker.currentWidget?.model.path ?? "";
    const selected = () => [...browsers.tracker.currentWidget?.selectedItems() ?? []].filter(isOffered);
    const run = (folder, sources) => runInNewNotebook(app, lab, folder, sources).catch(
      (error) => lab.apputils.showErrorMessage("Cannot open with dqlab", error)
    );
    function open(entries) {
      const [first] = entries;
      return first && run(first.path.slice(0, -first.name.length).replace(/\/$/, ""), cellsFor(entries));
    }
    app.commands.addCommand(OPEN, {
      label: "Open with dqlab",
      icon: icon.bindprops({ stylesheet: "menuItem" }),
      isVisible: () => selected().length > 0,
      execute: () => open(selected())
    });
    app.commands.addCommand(CHOOSE, {
      label: "Choose a File for dqlab\u2026",
      async execute() {
        const title = "Open with dqlab";
        const chosen = await lab.filebrowser.FileDialog.getOpenFiles({ manager, title, defaultPath: currentFolder() });
        return open(chosen.value?.filter((entry) => entry.type !== "directory") ?? []);
      }
    });
    app.commands.addCommand(NEW, {
      label: ({ isLauncher }) => isLauncher ? "dqlab" : "New dqlab Notebook",
      caption: "A notebook that explores the quality of a sample table",
      icon,
      execute: ({ cwd }) => run(typeof cwd === "string" ? cwd : currentFolder(), [SAMPLE])
    });
  }

  // src/index.ts
  var scope = {};
  (window._JUPYTERLAB ??= {})[NAME] = {
    init(shared) {
      scope = shared;
    },
    async get() {
      const lab = await borrow(scope);
      return () => ({ __esModule: true, default: plugin(lab) });
    }
  };
})();
