import type { ComponentChildren } from "preact";
import "./figures.css";

export type Figure = [label: string, value: ComponentChildren];

export function Figures({ figures }: { figures: Figure[] }) {
  return (
    <dl class="figures">
      {figures.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
