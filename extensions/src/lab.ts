/** JupyterLab's own packages, borrowed from the running page. Nothing of them is bundled. */

export interface Lab {
  apputils: typeof import("@jupyterlab/apputils");
  docmanager: typeof import("@jupyterlab/docmanager");
  filebrowser: typeof import("@jupyterlab/filebrowser");
  launcher: typeof import("@jupyterlab/launcher");
  notebook: typeof import("@jupyterlab/notebook");
  ui: typeof import("@jupyterlab/ui-components");
}

/** Module federation's share scope: by package and version, a way to load it. */
export type Scope = Record<string, Record<string, { get(): Promise<() => unknown> | (() => unknown) }>>;

export async function borrow(scope: Scope): Promise<Lab> {
  async function load<Package>(name: string): Promise<Package> {
    // These packages are singletons, and the page lists its own copy before any extension can.
    const [shared] = Object.values(scope[`@jupyterlab/${name}`] ?? {});
    if (!shared) throw new Error(`dqlab needs @jupyterlab/${name}, which this application does not share.`);
    return (await shared.get())() as Package;
  }
  return {
    apputils: await load("apputils"),
    docmanager: await load("docmanager"),
    filebrowser: await load("filebrowser"),
    launcher: await load("launcher"),
    notebook: await load("notebook"),
    ui: await load("ui-components"),
  };
}
