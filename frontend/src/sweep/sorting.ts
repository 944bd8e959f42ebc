export type SortValue = string | number | null | undefined;

const NATURAL = new Intl.Collator("en", { numeric: true });

const isMissing = (value: SortValue) => value == null || value === "NaN" || Number.isNaN(value);

/** Settings arrive as text, and "1e-05" must come before "0.001". Missing values are always last. */
export function compareValues(a: SortValue, b: SortValue, descending: boolean): number {
  if (isMissing(a) || isMissing(b)) return Number(isMissing(a)) - Number(isMissing(b));
  const difference = Number(a) - Number(b);
  const order = Number.isNaN(difference) ? NATURAL.compare(String(a), String(b)) : difference;
  return descending ? -order : order;
}
