// Writes the prebuilt extension into the folder that is named. Its bytes depend only on src/ and on esbuild.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { buildSync } from "esbuild";

const { name, version, description, license } = JSON.parse(readFileSync("package.json", "utf8"));
const { outputFiles, metafile } = buildSync({
  entryPoints: ["src/index.ts"],
  bundle: true,
  format: "iife",
  target: "es2022",
  banner: { js: "// Built from extensions/src by `make extension`. Do not edit." },
  metafile: true,
  write: false,
});
const foreign = Object.keys(metafile.inputs).find((path) => path.includes("node_modules"));
if (foreign) throw new Error(`${foreign} would be bundled. Import only its types, and add it to src/lab.ts.`);

// Browsers cache the script for good, so its name changes with its content.
const script = outputFiles[0].text;
const load = `static/remoteEntry.${createHash("sha256").update(script).digest("hex").slice(0, 16)}.js`;
const jupyterlab = { extension: true, _build: { load, extension: "./extension" } };
const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

const folder = process.argv[2];
mkdirSync(join(folder, "static"), { recursive: true });
writeFileSync(join(folder, load), script);
writeFileSync(join(folder, "package.json"), json({ name, version, description, license, jupyterlab }));
writeFileSync(join(folder, "install.json"), json({ packageManager: "python", packageName: "dqlab" }));
