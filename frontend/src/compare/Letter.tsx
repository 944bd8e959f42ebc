import { paletteColour } from "../catalog/colours";
import { letterOf } from "./lineup";

export function Letter({ position, count }: { position: number; count: number }) {
  return (
    <span class="letter" style={{ "--colour": `var(--${paletteColour(position)})` }}>
      {letterOf(position, count)}
    </span>
  );
}
