// Writes page/, which the binary embeds. The same sources and lock files give the same bytes.

import { readdir, readFile, writeFile } from "node:fs/promises";

import { build } from "esbuild";

const outdir = process.argv[2] ?? "page";

const { metafile } = await build({
  entryPoints: { console: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  banner: {
    js: "/*! The licences of the libraries in here are in clients/web/page/licences.txt of Rookery's source. */",
  },
  metafile: true,
});

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(@.+?\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const licences = [...packages].sort().map(async (folder) => {
  const name = (await readdir(folder)).sort().find((name) => /^licen[cs]e/i.test(name));
  if (!name) throw new Error(`${folder} has no licence`);
  return `# ${folder.split("node_modules/").pop()}\n\n${(await readFile(`${folder}/${name}`, "utf8")).trim()}\n`;
});
await writeFile(`${outdir}/licences.txt`, (await Promise.all(licences)).join("\n"));
