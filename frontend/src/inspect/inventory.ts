/** Totals and groupings of a checkpoint's variables. */
import { greatest, group, sum } from "d3-array";
import type { ListedVariable } from "../api/types";
import { product } from "../lib/numbers";
import type { Settings } from "../state/settings";
import { BY_NAME, type Naming } from "../table/tree";
import { isNumeric } from "../viewer/sides";

/** Tied variables share their storage, which counts once. */
export const countValues = (variables: ListedVariable[]) =>
  sum(variables, ({ shape, tied_to }) => (tied_to ? 0 : product(shape)));

export const countBytes = (variables: ListedVariable[]) =>
  sum(variables, ({ bytes, tied_to }) => (tied_to ? 0 : bytes));

export const withRole = (variables: ListedVariable[], role: Settings["role"]) =>
  role === "all" ? variables : variables.filter((variable) => variable.role === role);

/** The variable shown by default: the largest numeric one. */
export const defaultVariable = (variables: ListedVariable[]) =>
  greatest(variables, ({ shape, dtype, problem }) =>
    problem || !isNumeric(dtype) ? -1 : product(shape),
  );

/** With `slotsFrom`, each weight carries its optimizer slots and moving averages. */
export function namingOf(slotsFrom: ListedVariable[]): Naming<ListedVariable> {
  const slots = group(
    slotsFrom.filter(({ slot_of, role }) => slot_of !== undefined && role !== "weight"),
    ({ slot_of }) => slot_of,
  );
  if (slots.size === 0) return BY_NAME;
  return {
    ...BY_NAME,
    attachedTo: ({ name }) =>
      slots.get(name)?.map((item) => ({ item, label: item.slot ?? item.name })),
  };
}
