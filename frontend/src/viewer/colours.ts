import { rgb } from "d3-color";
import { interpolateRdBu } from "d3-scale-chromatic";
import type { Summary } from "../api/types";
import { finite } from "../lib/numbers";

const SIGMAS = 3;

/** Colours saturate at three times the RMS, or at the largest magnitude if that is smaller. */
export function colourLimit({ min, max, mean, std }: Summary): number {
  const peak = Math.max(Math.abs(finite(min) ?? 0), Math.abs(finite(max) ?? 0));
  const spread = SIGMAS * Math.hypot(finite(mean) ?? 0, finite(std) ?? 0);
  return Math.min(peak, spread || peak);
}

/**
 * The factor by which downsampling widens the colour limit. A bin shows its most extreme cell,
 * which grows with the bin's size, so a fixed limit would saturate on noise and hide outliers.
 */
export const pooledWidening = (cells: number) => 1 + Math.log(cells) / 2 / SIGMAS;

const DARK_ZERO = rgb(44, 44, 48);
const DARK_ENDS = { negative: rgb(96, 176, 255), positive: rgb(255, 118, 102) };

/** `share` runs from -1 to 1. Zero is close to the page's own colour in both themes. */
export function divergingColour(share: number, dark: boolean): string {
  if (!dark) return interpolateRdBu(0.5 - share * 0.42);
  const end = share < 0 ? DARK_ENDS.negative : DARK_ENDS.positive;
  const mix = (channel: "r" | "g" | "b") =>
    DARK_ZERO[channel] + (end[channel] - DARK_ZERO[channel]) * Math.abs(share);
  return rgb(mix("r"), mix("g"), mix("b")).formatRgb();
}

export const SHADES_PER_SIDE = 127;

function shades(dark: boolean): Uint32Array {
  const bytes = Array.from({ length: 2 * SHADES_PER_SIDE + 1 }, (_, shade) => {
    const { r, g, b } = rgb(divergingColour(shade / SHADES_PER_SIDE - 1, dark));
    return [r, g, b, 255];
  });
  return new Uint32Array(Uint8ClampedArray.from(bytes.flat()).buffer);
}

/** Pixels for `ImageData`, from the most negative value to the most positive. */
export const SHADES = { light: shades(false), dark: shades(true) };
