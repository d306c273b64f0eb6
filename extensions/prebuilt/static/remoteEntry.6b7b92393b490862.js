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
  var SAMPLE = {
    options: [],
    source: () => `import dqlab

# For your own data: dq = dqlab.scan("orders.csv")
dq = dqlab.datasets.load("weather").dq
dq`
  };
  var COLUMNAR = ["parquet", "pq", "arrow", "arrows", "feather", "ipc"];
  var WORKBOOKS = ["xls", "xlsx", "xlsm", "xlsb", "ods"];
  var SHEET = { name: "sheet", title: "Sheet", hint: "its name" };
  var OF_TEXT = [
    { name: "encoding", title: "Encoding", hint: "such as cp1252" },
    { name: "separator", title: "Separator", hint: "such as ; or tab" }
  ];
  var OF_LAYOUT = [
    { name: "table_number", title: "Table number", least: 1 },
    { name: "skip_rows", title: "Skip rows", least: 0 },
    { name: "header", title: "Header", choices: { yes: "True", no: "False" } },
    { name: "decimal", title: "Decimal", choices: { point: '"."', comma: '","' } },
    { name: "day_first", title: "Day first", choices: { yes: "True", no: "False" } }
  ];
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
      const options = call === "scan" ? optionsFor(entry) : [];
      function source(given) {
        const all = [path, ...options.flatMap((option) => keyword(option, given[option.name]))].join(", ");
        return `${index ? "" : "import dqlab\n\n"}${variable} = dqlab.${call}(${all})
${variable}`;
      }
      return { options, source };
    });
  }
  function optionsFor(entry) {
    if (hasEnding(entry, COLUMNAR)) return [];
    if (hasEnding(entry, WORKBOOKS)) return [SHEET, ...OF_LAYOUT];
    const isEither = entry.type === "directory" || hasEnding(entry, ["zip"]);
    return [...OF_TEXT, ...isEither ? [SHEET] : [], ...OF_LAYOUT];
  }
  function keyword({ name, least, choices }, text) {
    if (!text) return [];
    if (choices) return [`${name}=${text}`];
    if (least !== void 0) return [`${name}=${Number(text)}`];
    return [`${name}=${literal(name === "separator" && /^(tab|\\t)$/i.test(text) ? "	" : text)}`];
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

  // src/reading.ts
  var ERRORS = ["BadValue", "BadType", "UnknownName", "FileProblem", "MissingFile", "MissingExtra"];
  var WARNING = /^\S.*?:\d+: UserWarning: (.*\n)(?: {2}.*\n)?/gm;
  var FORM_STYLE = `display: flex; flex-wrap: wrap; align-items: end; gap: 6px 12px;
  margin: 8px 0 8px calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
  color: var(--jp-ui-font-color1); font: var(--jp-ui-font-size1) var(--jp-ui-font-family);`;
  var CONTROL_STYLE = `box-sizing: border-box; height: 26px; padding: 0 8px; font: inherit; color: inherit;
  background: var(--jp-layout-color1); border: 1px solid var(--jp-border-color1); border-radius: 6px;`;
  function attend(cell, code, run) {
    const text = cell.model.sharedModel;
    let written = text.getSource();
    const form = optionsForm(code.options, (given) => {
      text.setSource(written = code.source(given));
      run();
    });
    text.changed.connect(() => text.getSource() !== written && form.remove());
    return () => {
      const said = shorten(cell.model.outputs);
      const output = cell.node.querySelector(".jp-Cell-outputWrapper");
      if (!said || !code.options.length || text.getSource() !== written) return form.remove();
      const focused = form.querySelector(":focus");
      output?.insertAdjacentElement(said === "error" ? "afterend" : "beforebegin", form);
      focused?.focus();
    };
  }
  function shorten(outputs) {
    let said = null;
    const shortened = outputs.toJSON().map((output) => {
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
  function optionsForm(options, submit) {
    const form = element("form", FORM_STYLE, { ariaLabel: "Reading options", autocomplete: "off" });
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
  function control({ name, title, hint = "", least, choices }) {
    if (choices) {
      const picker = element("select", CONTROL_STYLE, { name, ariaLabel: title });
      for (const [words, value] of Object.entries({ "(find out)": "", ...choices })) {
        picker.append(element("option", "", { textContent: words, value }));
      }
      return picker;
    }
    const kind = least === void 0 ? { spellcheck: false } : { type: "number", min: String(least) };
    const width = least === void 0 ? 130 : 90;
    return element("input", `${CONTROL_STYLE} width: ${width}px;`, { name, placeholder: hint, ...kind });
  }
  function element(tag, style, properties) {
    const made = Object.assign(document.createElement(tag), properties);
    made.style.cssText = style;
    return made;
  }

  // src/notebook.ts
  var HAS_DQLAB = 'assert __import__("importlib.util").util.find_spec("dqlab").origin';
  var NO_DQLAB = "**dqlab is not installed in this kernel.** Choose another with *Kernel > Change Kernel*, or install it here with `%pip install path/to/dqlab`, and run the cell below.";
  async function runInNewNotebook(app, lab, folder, codes) {
    const kernelName = await pythonKernel(app);
    const panel = await app.commands.execute("notebook:create-new", {
      cwd: folder,
      kernelName
    });
    if (!panel) return;
    const { content, context, sessionContext } = panel;
    await context.ready;
    const cells = context.model.sharedModel;
    cells.insertCells(0, codes.map((code) => ({ cell_type: "code", source: code.source({}), metadata: { trusted: true } })));
    const actions = lab.notebook.NotebookActions;
    const run = (cell) => actions.runCells(content, [cell], sessionContext);
    const ours = content.widgets.slice(0, codes.length);
    ours.forEach((cell, at) => {
      const afterRun = attend(cell, codes[at], () => void run(cell));
      actions.executed.connect((_, executed) => executed.cell === cell && afterRun(), cell);
    });
    await context.save();
    await sessionContext.ready;
    const kernel = sessionContext.session?.kernel;
    if (!kernel) return panel;
    const reply = await kernel.requestExecute({ code: HAS_DQLAB, silent: true, stop_on_error: false }).done;
    if (reply.content.status === "ok") {
      void ours.reduce((earlier, cell) => earlier.then(() => run(cell)).catch(() => false), Promise.resolve(true));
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
    const run = (folder, codes) => runInNewNotebook(app, lab, folder, codes).catch(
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
