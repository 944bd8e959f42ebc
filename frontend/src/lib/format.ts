import { format } from "d3-format";
import type { Num } from "../api/types";

export const NOTHING = "–";

export const formatInteger = format(",d");

/** Rounds for display. Integers too large for a float arrive as text and stay exact. */
export function formatNumber(value: Num | null | undefined, digits = 4): string {
  if (value == null) return NOTHING;
  if (typeof value === "string" && /^-?\d+$/.test(value)) return value.replace("-", "−");
  const number = Number(value);
  if (Number.isNaN(number)) return "NaN";
  if (!Number.isFinite(number)) return number > 0 ? "∞" : "−∞";
  const size = Math.abs(number);
  if ((Number.isInteger(number) || size >= 10 ** digits) && size < 1e6) return format("d")(number);
  if (size >= 1e-3 && size < 1e6) return format(`.${digits}~r`)(number);
  return format(`.${digits - 1}~e`)(number)
    .replace("e-", "e−")
    .replace("e+", "e");
}

/** As `formatNumber`, but an integer type keeps every digit: it may be a step or an id. */
export const formatValue = (value: Num | null | undefined, dtype: string) =>
  formatNumber(value != null && /^u?int/.test(dtype) ? String(value) : value);

/** Never rounds a small share to 0 % or a large one to 100 %. */
export function formatPercent(share: Num | null | undefined): string {
  if (share == null) return NOTHING;
  const percent = Number(share) * 100;
  if (!Number.isFinite(percent)) return formatNumber(percent);
  return percent > 99.9 && percent < 100 ? ">99.9 %" : `${formatNumber(percent, 3)} %`;
}

const withPrefix = (value: number) => format(".3~s")(value).replace(/(?=[a-zA-Z])|$/, " ");

export const formatBytes = (bytes: number) => `${withPrefix(bytes)}B`;

const UNITS = { day: 86_400, hour: 3600, minute: 60, second: 1 };

export function formatDuration(seconds: number): string {
  const [unit, length] = Object.entries(UNITS).find(([, size]) => seconds >= 1.5 * size) ?? [];
  return unit && length
    ? `about ${plural(Math.round(seconds / length), unit)}`
    : "a second or less";
}

export const formatCount = (count: number) => withPrefix(count).replace("G", "B").trim();

export const formatShape = (shape: readonly number[]) => shape.join("×") || "scalar";

export const formatIndex = (index: readonly number[]) => `[${index.join(", ")}]`;

export const plural = (count: number, noun: string) =>
  `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounds up to 1, which would read as "no change in direction". */
export function formatCosine(cosine: Num | null | undefined): string {
  if (cosine == null) return formatNumber(cosine);
  const text = format(".4f")(Number(cosine));
  return text === "1.0000" && Number(cosine) < 1 - 1e-12 ? ">0.9999" : text;
}

/** A relative error as a signal-to-noise ratio. */
export const formatDecibels = (relative: number) =>
  relative > 0 && Number.isFinite(relative)
    ? `${(-20 * Math.log10(relative)).toFixed(1).replace("-", "−")} dB`
    : NOTHING;
