import { useState } from "preact/hooks";
import { isBusy, isHeld, useAnswer, useHeld } from "../../api/queries";
import type { Spectrum } from "../../api/types";
import { paletteColour } from "../../catalog/colours";
import { LineChart } from "../../charts/LineChart";
import { formatInteger, formatNumber } from "../../lib/format";
import { finite } from "../../lib/numbers";
import { ScanBar } from "../../scans/ScanBar";
import { navigate, useSettings } from "../../state/location";
import { Badge } from "../../ui/Badge";
import { Figures } from "../../ui/Figures";
import { Pending } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { Segmented } from "../../ui/Segmented";
import type { Mode, TensorProps } from "../modes";
import { isMatrix, isPair, onSide, SIDE_LABELS } from "../sides";
import "./spectrum.css";

const DOING = "Finding the singular values";

function headline({ rank_90, rows, columns, values, estimated }: Spectrum, subject: string) {
  const full = formatInteger(Math.min(rows, columns));
  if (rank_90 === 0) return `${subject} is all zero`;
  const count =
    rank_90 === null ? `More than ${values.length}` : `${estimated ? "About " : ""}${rank_90}`;
  return `${count} of ${full} directions ${rank_90 === 1 ? "holds" : "hold"} 90 % of ${subject}`;
}

/** The singular values of a matrix or, for a pair, of its change. */
function SpectrumView({ tensor, identity }: TensorProps) {
  const settings = useSettings("side");
  const [isLog, setLog] = useState(false);
  const side = !isPair(tensor) ? "a" : settings.side === "all" ? "delta" : settings.side;
  const answer = useHeld(useAnswer("spectrum", onSide(tensor, side)));
  // A scan that waits for the user may never start, so the previous spectrum is not kept.
  const found = answer.isStale && isHeld(answer) ? null : answer.result;
  const subject = isPair(tensor) ? SIDE_LABELS[side] : "the matrix";

  const content = (spectrum: Spectrum) => {
    const { values, estimated, rank_90 } = spectrum;
    const line = {
      label: `${estimated ? "leading singular" : "singular"} values of ${subject}`,
      colour: paletteColour(0),
      x: values.map((_, position) => position + 1),
      y: values.map((value) => (isLog && value === 0 ? null : finite(value))),
    };
    return (
      <>
        <h3>
          {headline(spectrum, subject)} {estimated && <Badge tone="warning">estimated</Badge>}
        </h3>
        <Figures
          figures={[
            ["Stable rank", formatNumber(spectrum.stable_rank, 3)],
            ["Rank for 90 % of the energy", rank_90 ?? `over ${values.length}`],
            ["Largest", formatNumber(spectrum.largest)],
            ["Smallest", formatNumber(estimated ? null : values.at(-1))],
            ["As a matrix", `${spectrum.rows}×${spectrum.columns}`],
          ]}
        />
        {estimated && (
          <p class="muted">
            It is too large to decompose. These {values.length} leading values may be too low, and
            the ranks too high.
          </p>
        )}
        <LineChart
          label="Singular values"
          xLabel="rank"
          lines={[line]}
          logarithmic={isLog}
          wholeX
        />
      </>
    );
  };

  return (
    <div class={found && answer.isStale ? "spectrum stale" : "spectrum"} aria-busy={isBusy(answer)}>
      {found && <Progress label={DOING} of={[answer]} />}
      <div class="toolbar">
        {isPair(tensor) && (
          <Segmented
            label="Side"
            choices={SIDE_LABELS}
            value={side}
            onChange={(to) => navigate({ ...identity, side: to })}
          />
        )}
        <Segmented
          label="Scale"
          choices={{ linear: "Linear", log: "Log" }}
          value={isLog ? "log" : "linear"}
          onChange={(scale) => setLog(scale === "log")}
        />
      </div>
      <ScanBar subject={DOING} of={[answer]} />
      {found ? content(found) : <Pending answer={answer} doing={DOING} />}
    </div>
  );
}

export const SPECTRUM_MODE: Mode = {
  id: "spectrum",
  label: () => "Spectrum",
  supports: isMatrix,
  OfTensor: SpectrumView,
};
