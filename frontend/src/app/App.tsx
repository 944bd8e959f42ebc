import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { runColour } from "../catalog/colours";
import { RunsContext } from "../catalog/context";
import { chosenCheckpoint, indexRuns } from "../catalog/runs";
import { useCatalog, useShownRuns } from "../catalog/useCatalog";
import { useRelatives } from "../catalog/useRelatives";
import { HistoryView } from "../history/HistoryView";
import { InspectView } from "../inspect/InspectView";
import { clamp } from "../lib/numbers";
import { Sidebar } from "../sidebar/Sidebar";
import { usePinned, useSettings } from "../state/location";
import { toPair } from "../state/moves";
import { AnyComparison } from "../sweep/AnyComparison";
import { Boundary } from "../ui/Boundary";
import { Divider } from "../ui/Divider";
import { Notice, Pending } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { NothingFound } from "./NothingFound";
import { ViewBar } from "./ViewBar";
import "./app.css";

export function App() {
  const answer = useCatalog();
  const catalog = answer.result;
  const { view, run, checkpoint, series, compare } = useSettings(
    "view",
    "run",
    "checkpoint",
    "series",
    "compare",
  );
  const main = useRef<HTMLElement | null>(null);
  // Until it is dragged, the sidebar has the width that the style sheet gives it.
  const [sidebarPercent, setSidebarPercent] = useState<number | null>(null);
  const runs = useMemo(() => {
    for (const { name } of catalog?.runs ?? []) runColour(name);
    return indexRuns(catalog?.runs ?? []);
  }, [catalog]);

  const current = chosenCheckpoint(runs, run, checkpoint, answer.complete ? series : null);
  const relatives = useRelatives(view === "compare" && compare.length === 0 ? current : null);
  const named = compare.map(([run, checkpoint]) => ({ run, checkpoint }));
  const lineup =
    view !== "compare" ? [] : named.length > 0 ? named : (relatives.result?.lineup ?? []);
  useShownRuns(
    answer,
    [...(current ? [current] : []), ...lineup].map((at) => at.run),
  );
  const pinsLineup = compare.length === 0 && lineup.length > 1;
  usePinned(answer.complete && checkpoint === null ? current : null);
  usePinned(answer.complete && pinsLineup ? { compare: lineup.map(toPair) } : null);

  // The focused element was removed with the old view, so focus moves to the new one.
  useEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) main.current?.focus();
  }, [view]);

  if (!catalog || (runs.size === 0 && !answer.complete)) {
    return (
      <main>
        <Pending answer={answer} doing="Looking for checkpoints" />
      </main>
    );
  }
  if (runs.size === 0) return <NothingFound catalog={catalog} />;

  const content = () => {
    if (view === "compare" && (lineup[0] || !current)) return <AnyComparison lineup={lineup} />;
    if (current && view === "inspect") return <InspectView at={current} />;
    if (current && view === "history") return <HistoryView at={current} />;
    return (
      <>
        <ViewBar />
        {current ? (
          <Pending answer={relatives} doing="Looking for a checkpoint to compare with" />
        ) : (
          <Notice title="Not found">
            <p>There is no run named “{run}”. Choose one on the left.</p>
          </Notice>
        )}
      </>
    );
  };
  return (
    <RunsContext.Provider value={runs}>
      <div class="app" style={{ "--sidebar": sidebarPercent && `${sidebarPercent}%` }}>
        <Progress label="Looking for checkpoints" of={[answer]} />
        <button type="button" class="button skip" onClick={() => main.current?.focus()}>
          Skip the list of runs
        </button>
        <Sidebar
          warnings={answer.error ? [answer.error.message, ...catalog.warnings] : catalog.warnings}
          {...{ current, lineup }}
        />
        <Divider
          label="Width of the list of runs"
          percent={sidebarPercent ?? 17}
          onMove={(percent) => setSidebarPercent(clamp(percent, 12, 45))}
        />
        <main ref={main} tabIndex={-1}>
          <Boundary key={view}>{content()}</Boundary>
        </main>
      </div>
    </RunsContext.Provider>
  );
}
