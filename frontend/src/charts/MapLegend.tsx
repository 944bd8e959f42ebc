import { interpolateViridis } from "d3-scale-chromatic";
import type { ComponentChildren } from "preact";
import { Ramp } from "./Ramp";
import type { Scale } from "./scales";
import "./cells.css";

interface Props {
  scale: Scale | null;
  /** The text at one end of the scale. */
  endText(value: number, isHigh: boolean): string;
  colourAt?(share: number): string;
  /** The cells that have no colour of the scale: each one's CSS class and meaning. */
  swatches?: [look: string, text: string][];
  /** What the cell under the pointer holds. Without one, the children are shown. */
  pointed: string | null;
  children: ComponentChildren;
}

/** The line under a heat map of cells. */
export function MapLegend(props: Props) {
  const { scale, endText, colourAt = interpolateViridis, swatches = [], pointed, children } = props;
  return (
    <div class="map-legend legend">
      {scale && (
        <span class="legend-entry">
          {endText(scale.low, false)}
          <Ramp colourAt={colourAt} />
          {endText(scale.high, true)}
          {scale.logarithmic && " (log)"}
        </span>
      )}
      {swatches.map(([look, text]) => (
        <span key={text} class="legend-entry">
          <span class={`map-cell swatch ${look}`} />
          {text}
        </span>
      ))}
      <output class={pointed ? "readout pointed" : "readout"} aria-label="Cell">
        {pointed ?? children}
      </output>
    </div>
  );
}
