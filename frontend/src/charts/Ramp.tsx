import "./charts.css";

const STOPS = 16;

/** A colour scale from 0 to 1, for a legend. */
export function Ramp({ colourAt }: { colourAt(share: number): string }) {
  const stops = Array.from({ length: STOPS + 1 }, (_, stop) => colourAt(stop / STOPS));
  return <span class="ramp" style={{ background: `linear-gradient(to right, ${stops})` }} />;
}
