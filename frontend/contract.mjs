// Writes src/api/types.ts from the server's schema, which it reads from standard input.
// With --check, it fails if that file is out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { compile } from "json-schema-to-typescript";

const TARGET = new URL("src/api/types.ts", import.meta.url);

const { schema, constants } = JSON.parse(await text(process.stdin), (_, node) =>
  // The generator knows tuples only by their older keyword.
  node?.prefixItems ? { ...node, items: node.prefixItems } : node,
);
const bannerComment = [
  "// Generated from the server's routes by `make format`. Do not edit.",
  "/** JSON has no NaN, infinity or exact integer past 2^53, so those arrive as text. */",
  "export type Num = number | string;",
  ...Object.entries(constants).map(
    ([name, value]) => `export const ${name} = ${JSON.stringify(value)};`,
  ),
].join("\n");
const source = await compile({ ...schema.$defs.Contract, $defs: schema.$defs }, "Contract", {
  bannerComment,
  additionalProperties: false,
  style: { printWidth: 100 },
});

if (!process.argv.includes("--check")) writeFileSync(TARGET, source);
else if (readFileSync(TARGET, "utf8") !== source) {
  console.error("src/api/types.ts is out of date; run `make format`.");
  process.exit(1);
}
