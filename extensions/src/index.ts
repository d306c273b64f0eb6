/**
 * What JupyterLab loads: a module federation container, which is an `init` and a `get`.
 * JupyterLab's builder would add a bundler's runtime, whose bytes change with unpinned packages.
 */

import { borrow, type Scope } from "./lab";
import { NAME, plugin } from "./plugin";

declare global {
  interface Window {
    _JUPYTERLAB?: Record<string, unknown>;
  }
}

let scope: Scope = {};

(window._JUPYTERLAB ??= {})[NAME] = {
  init(shared: Scope): void {
    scope = shared;
  },
  async get(): Promise<() => unknown> {
    const lab = await borrow(scope);
    return () => ({ __esModule: true, default: plugin(lab) });
  },
};
