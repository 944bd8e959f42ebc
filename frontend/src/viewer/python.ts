/** Generates Python code that reads the values shown in the viewer. */
import type { Layout } from "../api/types";
import { keptShape, selectionText } from "./plane";
import type { Side } from "./sides";

export interface Source {
  path: string;
  /** The method calls that derive the checkpoint from the stored one. */
  calls?: string;
  name: string;
  /** How it is lined up with the other side, such as `[:16].T`, and its shape after that. */
  view?: string | undefined;
  shape: number[];
}

/** JSON's escapes are valid in Python. Invisible characters are escaped to make them visible. */
export const pythonString = (text: string) =>
  JSON.stringify(text).replace(
    /[\p{C}\p{Zl}\p{Zp}]/gu,
    (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`,
  );

function reading(source: Source, common: number[], layout: Layout): string {
  const named = (name: string) =>
    `open_checkpoint(${pythonString(source.path)})${source.calls ?? ""}[${pythonString(name)}]`;
  // A view may end by adding another variable.
  const [, view, addend] = source.view?.match(/^(.*?)(?: \+ (.+))?$/s) ?? [];
  const variable = addend
    ? `(${named(source.name)}[...]${view} + ${named(addend)}[...])`
    : named(source.name);
  const steps = [
    !addend && view,
    `${source.shape}` !== `${common}` && `[${common.map((size) => `:${size}`).join(", ")}]`,
    `${layout.shape}` !== `${common}` && `.reshape([${layout.shape.join(", ")}])`,
  ].filter(Boolean);
  const selection = `[${selectionText(layout.axes, layout.shape)}]`;
  // A `None` in the selection adds an axis, which the ranges do not record.
  const shape = layout.selected_shape;
  const added =
    shape.length > keptShape(layout.axes).length ? `.reshape([${shape.join(", ")}])` : "";
  if (steps.length === 0) return variable + selection + added;
  return `${variable}[...]${steps.join("")}${selection === "[...]" ? "" : selection}${added}`;
}

export function pythonFor(a: Source, b: Source | null, layout: Layout, sides: Side[]): string {
  const lines = ["from tb_ckpt_plugin import open_checkpoint", ""];
  if (!b) return [...lines, `values = ${reading(a, a.shape, layout)}`, ""].join("\n");
  const common = a.shape.map((size, axis) => Math.min(size, b.shape[axis] ?? size));
  lines.push(`a = ${reading(a, common, layout)}`, `b = ${reading(b, common, layout)}`);
  const wide = layout.dtype.startsWith("complex") ? "complex128" : "float64";
  if (sides.includes("delta")) lines.push(`delta = b.astype("${wide}") - a.astype("${wide}")`);
  return [...lines, ""].join("\n");
}
