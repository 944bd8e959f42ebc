/** What the `derive` of a request says. The server writes it, in `derived/recipes.py`. */
import type { CheckpointRef } from "../api/types";
import { pythonString } from "../viewer/python";

export type DerivedRef = CheckpointRef & { derive?: string | null | undefined };

interface Recipe {
  merge?: "base" | "change";
  base?: [run: string, checkpoint: string];
  dequantize?: boolean;
  fold?: boolean;
  scope?: string;
}

export const recipeOf = (derive: DerivedRef["derive"]): Recipe => JSON.parse(derive || "{}");

export const isDequantized = ({ derive }: Pick<DerivedRef, "derive">) =>
  Boolean(recipeOf(derive).dequantize);

/** The names of the stored variables that make up a weight, without the weight's own module. */
export function partNames(weight: string, parts: string[]): string[] {
  const module = weight.slice(0, weight.lastIndexOf(".") + 1);
  return parts.map((part) => (module && part.split(module).at(-1)) || part);
}

/** The method calls that derive the same checkpoint in Python. */
export function pythonCalls({ merge, dequantize, fold, scope }: Recipe, basePath?: string): string {
  if (merge === "change") throw new Error("Python gives the merged weights. Export the change.");
  return [
    merge && `.merged(${basePath === undefined ? "" : pythonString(basePath)})`,
    (dequantize || fold) && ".dequantized()",
    scope !== undefined && `.scope(${pythonString(scope)})`,
  ]
    .filter(Boolean)
    .join("");
}
