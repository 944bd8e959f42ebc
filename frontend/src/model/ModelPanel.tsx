import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { isBusy, useAnswer, useHeld } from "../api/queries";
import type { Params } from "../api/routes";
import { formatBytes, plural } from "../lib/format";
import { ScanBar } from "../scans/ScanBar";
import { navigate, useSettings } from "../state/location";
import { Button } from "../ui/Button";
import { Notice, Pending } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { Segmented } from "../ui/Segmented";
import { describeCell } from "./cells";
import { Layers } from "./Layers";
import "./model.css";

interface Props<R extends "model" | "model_change"> {
  route: R;
  request: Params<R>;
  /** Whether the request can be made yet. */
  isReady?: boolean;
  /** Shown at the end. */
  children?: ComponentChildren;
}

/** The model as a whole: its values in Inspect, and its change in Compare. */
export function ModelPanel<R extends "model" | "model_change">(props: Props<R>) {
  const { route, request, isReady = true } = props;
  const { figure: wanted, kind, layer } = useSettings("figure", "kind", "layer");
  // Consent is for one checkpoint, and is kept out of links, so that none starts a long read.
  const subject = JSON.stringify(request);
  const [consentedTo, setConsentedTo] = useState<string | null>(null);
  const params = { ...request, figure: wanted, kind, layer, consent: consentedTo === subject };
  const fresh = useAnswer<"model" | "model_change">(route, params, isReady);
  const answer = useHeld(fresh);
  const { figure, figures = [], overview, experts, scan_bytes = 0 } = answer.result ?? {};

  const content = () => {
    if (!figure) return <Pending answer={fresh} doing={isReady ? "Measuring" : "Comparing"} />;
    if (overview) return <Layers {...{ overview, experts, figure }} />;
    return (
      <Notice title={`${figure.title} needs a read of ${formatBytes(scan_bytes)}`}>
        <Button onClick={() => setConsentedTo(subject)}>Read it all</Button>
      </Notice>
    );
  };

  return (
    <div class={answer.isStale ? "model stale" : "model"} aria-busy={isBusy(answer)}>
      {figure && <Progress label="Measuring" of={[answer]} />}
      <div class="variable-title">
        <h2>Whole model</h2>
        {figure && overview && (
          <span class="muted clip">
            {figure.unit === "size"
              ? `${describeCell(overview.total, "size")} values in ${plural(overview.total.count, "variable")}`
              : `${figure.title}: ${describeCell(overview.total, figure.unit)}`}
          </span>
        )}
      </div>
      {figure && (
        <div class="toolbar">
          <Segmented
            label="Figure"
            choices={Object.fromEntries(figures.map(({ key, title }) => [key, title]))}
            value={figures.find(({ key }) => key === wanted)?.key ?? figure.key}
            onChange={(to) => navigate({ figure: to })}
          />
          {overview && overview.kinds.length > 1 && (
            <Segmented
              label="Kind of variable"
              choices={{ matrices: "Matrices", vectors: "Vectors" }}
              value={overview.kind}
              onChange={(to) => navigate({ kind: to })}
            />
          )}
        </div>
      )}
      <ScanBar subject="Measuring" of={[fresh]} />
      {content()}
      {props.children}
    </div>
  );
}
