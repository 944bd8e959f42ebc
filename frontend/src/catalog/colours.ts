export const PALETTE_SIZE = 7;

/** The name of a theme colour: `var(--name)` in CSS, `themeValue(name)` on a canvas. */
export const paletteColour = (position: number) => `series-${position % PALETTE_SIZE}`;

const positions = new Map<string, number>();

/** Colours are assigned as runs first appear, so that a new run recolours no other. */
export function runColour(run: string): string {
  const position = positions.get(run) ?? positions.size;
  positions.set(run, position);
  return paletteColour(position);
}
