import { Ramp } from "../charts/Ramp";
import { useDark } from "../host/host";
import { formatNumber } from "../lib/format";
import { useSettings } from "../state/location";
import { reset } from "../state/settings";
import { AmountEntry } from "../ui/AmountEntry";
import { Button } from "../ui/Button";
import { divergingColour } from "./colours";
import type { Scene } from "./scene";
import { isPair } from "./sides";

interface Props {
  scene: Scene;
  /** The factor by which downsampling has widened the limits. */
  widening?: number;
}

/** The colour scales. Typing a limit overrides the automatic one. */
export function ColourLegend({ scene, widening = 1 }: Props) {
  const dark = useDark();
  const fixed = useSettings("scale", "delta_scale");
  const scales = [
    { key: "scale", name: isPair(scene.view) ? "A, B" : "", limit: scene.limits.values },
    { key: "delta_scale", name: "Δ", limit: scene.limits.delta },
  ] as const;
  return (
    <>
      {scales.map(({ key, name, limit }) => {
        if (limit === null) return null;
        return (
          <span key={key} class="legend-entry">
            {name && <b>{name}</b>}
            {name ? "−" : formatNumber(-limit * widening, 3)}
            <Ramp colourAt={(share) => divergingColour(share * 2 - 1, dark)} />
            {name && "+"}
            <AmountEntry
              class="limit"
              label={`Colour limit ${name}`.trim()}
              value={formatNumber(limit * widening, 3)}
              onCommit={(typed) => scene.amend({ [key]: typed / widening })}
            />
          </span>
        );
      })}
      {scales.some(({ key, limit }) => limit !== null && fixed[key] > 0) && (
        <Button
          look="chip"
          title="The colour scale is fixed. Click to fit it to the values again."
          onClick={() => scene.amend(reset("scale", "delta_scale"))}
        >
          fixed ×
        </Button>
      )}
    </>
  );
}
