import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { CheckpointRef } from "../api/types";
import { runColour } from "../catalog/colours";
import { useRuns } from "../catalog/context";
import { newestRef, sameCheckpoint, siblingsOf } from "../catalog/runs";
import { useMatchingRuns } from "../catalog/useMatchingRuns";
import { activeColumn, withB } from "../compare/lineup";
import { plural } from "../lib/format";
import { useStable } from "../lib/hooks";
import { sharedEndings } from "../lib/names";
import { useVirtualRows } from "../lib/useVirtualRows";
import { SearchBox } from "../search/SearchBox";
import { navigate, useSettings } from "../state/location";
import { RESET_VIEWER } from "../state/moves";
import { Badge, Dot } from "../ui/Badge";
import { Name } from "../ui/Name";
import { CheckpointLine } from "./CheckpointLine";
import { type Entry, listEntries, textOf } from "./entries";
import { ScalarLine } from "./ScalarLine";
import { useRunScalars } from "./useRunScalars";
import { VerifyDialog } from "./VerifyDialog";
import "./sidebar.css";

const LINE_PX = 26;

interface Props {
  warnings: string[];
  current: CheckpointRef | null;
  lineup: CheckpointRef[];
}

/** The up and down keys move between lines, skipping the small buttons that Tab stops at. */
function moveFocus(event: KeyboardEvent) {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  const towards = event.key === "ArrowDown" ? "nextElementSibling" : "previousElementSibling";
  let line = (event.target as Element).closest("li")?.[towards];
  while (line && !line.querySelector("button")) line = line[towards];
  line?.querySelector("button")?.focus();
  event.preventDefault();
}

export function Sidebar({ warnings, current, lineup }: Props) {
  const { view, column } = useSettings("view", "column");
  const runs = useRuns();
  const { found, error } = useMatchingRuns();
  const [unfolded, setUnfolded] = useState<ReadonlySet<string>>(new Set());
  const [verifying, setVerifying] = useState<string | null>(null);
  const isComparing = view === "compare";
  const chosen = useStable(isComparing ? lineup : current ? [current] : []);
  const [inSight, setInSight] = useState<string[]>([]);
  const scalars = useRunScalars(inSight);
  const entries = useMemo(
    () => listEntries(found, chosen, unfolded, scalars),
    [found, chosen, unfolded, scalars],
  );
  const endings = useMemo(() => sharedEndings(entries.map(textOf)), [entries]);
  const { scroller, virtualizer, reveal } = useVirtualRows(entries.length, LINE_PX);
  const lines = virtualizer.getVirtualItems();
  const shownRuns = useStable([
    ...new Set(lines.flatMap(({ index }) => entries[index]?.run.name ?? [])),
  ]);
  useEffect(() => setInSight(shownRuns), [shownRuns]);

  // A link, or the step slider, may lead to a checkpoint that is out of sight.
  const latest = chosen.at(isComparing ? activeColumn(lineup, column) + 1 : 0);
  // Scalars add lines as they arrive, so it is kept in sight until the user turns to the list.
  const leftBehind = useRef<CheckpointRef | undefined>(undefined);
  const stopFollowing = () => {
    leftBehind.current = latest;
  };
  useEffect(() => {
    if (latest === leftBehind.current) return;
    const position = entries.findIndex(
      (entry) =>
        entry.kind === "checkpoint" &&
        entry.run.name === latest?.run &&
        entry.checkpoint.name === latest.checkpoint,
    );
    if (position >= 0) reveal(position);
  }, [latest, scalars]);

  const choose = (ref: CheckpointRef | null) => {
    if (!ref) return;
    // The choice is also recorded for the other views, which open on the last chosen one.
    const place = { ...ref, series: null };
    if (isComparing) return navigate({ ...place, ...withB(lineup, column, ref) });
    // The viewer's window is kept only within a series, as another series may be another model.
    const isSameModel =
      ref.run === current?.run &&
      siblingsOf(runs, current).some(({ name }) => name === ref.checkpoint);
    navigate(isSameModel ? place : { ...RESET_VIEWER, ...place });
  };

  const line = (entry: Entry) => {
    const { name: run } = entry.run;
    const name = { text: textOf(entry), sharedEnd: endings.get(textOf(entry)) };
    switch (entry.kind) {
      case "run":
        return (
          <>
            <button
              type="button"
              class="line-button run"
              onClick={() => choose(newestRef(entry.run))}
            >
              <Dot colour={runColour(run)} />
              <Name {...name} />
            </button>
            <button
              type="button"
              class={chosen.some((ref) => ref.run === run) ? "verify" : "verify shy"}
              aria-label={`Verify ${run}`}
              title="Check the files of this run against their checksums"
              onClick={() => setVerifying(run)}
            >
              Verify
            </button>
          </>
        );
      case "scalar":
        return <ScalarLine run={run} scalars={entry.scalars} />;
      case "series":
        return (
          <span class="line-button series">
            <Name {...name} />
          </span>
        );
      case "gone":
        return (
          <span class="line-button">
            <Name {...name} />
            <Badge>gone</Badge>
          </span>
        );
      case "fold": {
        const isOpen = unfolded.has(entry.group);
        const others = [...unfolded].filter((group) => group !== entry.group);
        return (
          <button
            type="button"
            class="line-button muted"
            aria-expanded={isOpen}
            onClick={() => setUnfolded(new Set(isOpen ? others : [...others, entry.group]))}
          >
            {isOpen ? "Show fewer" : `${entry.hidden} earlier…`}
          </button>
        );
      }
      case "checkpoint": {
        const ref = { run, checkpoint: entry.checkpoint.name };
        return (
          <CheckpointLine
            run={run}
            checkpoint={entry.checkpoint}
            label={entry.label}
            scalars={scalars.get(run)}
            sharedEnd={name.sharedEnd}
            isChosen={chosen.some((one) => sameCheckpoint(one, ref))}
            onChoose={() => choose(ref)}
            lineup={isComparing ? lineup : null}
          />
        );
      }
    }
  };

  return (
    <aside class="sidebar" aria-label="Runs">
      <SearchBox setting="run_filter" label="Filter runs" error={error} />
      <div
        class="run-list"
        ref={scroller}
        onWheelCapture={stopFollowing}
        onPointerDownCapture={stopFollowing}
        onKeyDownCapture={stopFollowing}
      >
        {found.length === 0 && <p class="muted">No run matches.</p>}
        <ul style={{ height: `${virtualizer.getTotalSize()}px` }} onKeyDown={moveFocus}>
          {lines.map(({ index, start }) => {
            const entry = entries[index] as Entry;
            return (
              <li
                key={entry.key}
                class={entry.kind}
                style={{ top: `${start}px`, height: `${LINE_PX}px` }}
              >
                {line(entry)}
              </li>
            );
          })}
        </ul>
      </div>
      {warnings.length > 0 && (
        <details class="warnings">
          <summary>{plural(warnings.length, "warning")}</summary>
          {warnings.map((warning) => (
            <p key={warning}>{warning}</p>
          ))}
        </details>
      )}
      {verifying !== null && <VerifyDialog run={verifying} onClose={() => setVerifying(null)} />}
    </aside>
  );
}
