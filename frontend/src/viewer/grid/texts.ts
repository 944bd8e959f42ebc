/** The text of the grid's cells, and the width that it needs. */
import { isNumeric, type Side } from "../sides";

const DELTA_DIGITS = 7;
const DIGIT_PX = 6.75;
const SIGN_PX = 3.6;
const PADDING_PX = 9;
const TEXT_COLUMN_PX = 230;

/** Δ is rounded: it is computed in float64, which has more digits than narrower inputs. */
export function gridText(exact: string, side: Side, dtype: string): string {
  const number = Number(exact);
  const isRounded = side === "delta" && /float(?!64)/.test(dtype) && Number.isFinite(number);
  if (!isRounded || number === 0) return exact;
  const rounded = Number(number.toPrecision(DELTA_DIGITS));
  const isPlain = Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e7;
  const text = isPlain ? String(rounded) : rounded.toExponential();
  return text.length < exact.length ? text : exact;
}

export function widthOfNumber(text: string): number {
  const signs = text.match(/[-.]/g)?.length ?? 0;
  return Math.ceil((text.length - signs) * DIGIT_PX + signs * SIGN_PX + PADDING_PX);
}

/** Estimates the width from the dtype, so that columns seldom widen when values arrive. */
export function usualWidth(dtype: string): number {
  if (!isNumeric(dtype) || dtype.startsWith("complex")) return TEXT_COLUMN_PX;
  if (dtype === "float64") return widthOfNumber("-0.00012345678901234567");
  return widthOfNumber(dtype.includes("float") ? "-0.00012345678" : "-0.0001234");
}
