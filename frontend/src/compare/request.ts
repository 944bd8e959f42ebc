import type { CompareRef, PairRow, TensorRef } from "../api/types";
import type { DerivedRef } from "../derived/recipes";
import type { Settings } from "../state/settings";
import { rolesOf } from "../table/RoleFilter";

export const OPTION_KEYS = [
  "infer",
  "overlap",
  "rtol",
  "atol",
  "pairs",
  "renames",
  "renamed_side",
  "within",
] as const;

export type Options = Pick<Settings, (typeof OPTION_KEYS)[number] | "role">;

/** Pairs stay in the URL when the checkpoints change, so one that does not fit is set aside. */
export const requestOptions = ({ role, ...options }: Options) => ({
  ...options,
  roles: rolesOf(role),
  lenient: true,
});

export const compareRequest = (a: DerivedRef, b: DerivedRef, options: Options): CompareRef => ({
  ...a,
  run_b: b.run,
  checkpoint_b: b.checkpoint,
  derive_b: b.derive,
  ...requestOptions(options),
});

/** Null unless the row has both sides. */
export function pairTensor(a: DerivedRef, b: DerivedRef, row: PairRow): TensorRef | null {
  if (!row.a || !row.b) return null;
  return {
    ...a,
    variable: row.a.name,
    run_b: b.run,
    checkpoint_b: b.checkpoint,
    derive_b: b.derive,
    variable_b: row.b.name,
    view_a: row.view_a?.text,
    view_b: row.view_b?.text,
  };
}
