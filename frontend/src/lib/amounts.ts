/** Reads a non-negative number as people type it: `0.01`, `0,01`, `1e-2` or `1 %`. Empty is 0. */
export function parseAmount(typed: string): number {
  const text = typed
    .normalize("NFKC")
    .replaceAll("−", "-")
    .replace(/^[±+]|\s/g, "");
  if (text === "") return 0;
  if (/^[1-9]\d{0,2},\d{3}%?$/.test(text)) {
    const readings = `${text.replace(",", "")} or ${text.replace(",", ".")}`;
    throw new Error(`“${typed}” is ambiguous: type ${readings}.`);
  }
  const [, digits, exponent = 0, percent] =
    text.match(/^(\d+[.,]?\d*|[.,]\d+)(?:e([-+]?\d+))?(%)?$/i) ?? [];
  // A percentage shifts the exponent, because dividing by 100 would add a rounding error.
  const amount = Number(`${digits?.replace(",", ".")}e${Number(exponent) - (percent ? 2 : 0)}`);
  if (Number.isFinite(amount)) return amount;
  throw new Error(`“${typed}” is not a number of 0 or more, such as 0.01.`);
}
