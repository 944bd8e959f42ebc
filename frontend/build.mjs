import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const outdir = join(here, "..", "tb_ckpt_plugin", "static");

async function licenceNotice(packageFolder) {
  const folder = join(here, packageFolder);
  const { name, version } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
  const licence = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} is bundled but has no licence file`);
  return `${name} ${version}\n\n${(await readFile(join(folder, licence), "utf8")).trim()}\n`;
}

await rm(outdir, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: here,
  entryPoints: { index: "src/index.tsx", "search-worker": "src/search/worker.ts" },
  outdir,
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
  metafile: true,
  legalComments: "none",
  define: { "process.env.NODE_ENV": '"production"' },
  logLevel: "warning",
});

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
const notices = await Promise.all([...new Set(bundled)].sort().map(licenceNotice));
await writeFile(join(outdir, "THIRD_PARTY_NOTICES.txt"), notices.join(`\n${"-".repeat(79)}\n\n`));
