import { interpolateViridis } from "d3-scale-chromatic";

/** From this position on, viridis is light enough for black text. */
const LIGHT_FROM = 0.44;

/** A cell's background at `share`, from 0 to 1, and a text colour that is legible on it. */
export const viridisStyle = (share: number) => ({
  background: interpolateViridis(share),
  color: share < LIGHT_FROM ? "#fff" : "#000",
});
