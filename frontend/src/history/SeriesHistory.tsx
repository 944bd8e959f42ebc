import { useEffect, useMemo } from "preact/hooks";
import { useAnswer, useHeld, withContext } from "../api/queries";
import type { SeriesRef } from "../api/routes";
import type { History } from "../api/types";
import { useRuns } from "../catalog/context";
import { useRecordFault } from "../catalog/faults";
import { checkpointsOf, seriesCheckpoints } from "../catalog/runs";
import { scalarRequest } from "../catalog/scalars";
import { rescanSoon } from "../catalog/useCatalog";
import { DerivedBar } from "../derived/DerivedBar";
import { useDerived } from "../derived/useDerived";
import { useStable } from "../lib/hooks";
import { ScanBar } from "../scans/ScanBar";
import { ScopeForm, ScopeNote } from "../scans/ScopeForm";
import { describeScope, STEP_KEYS, stepsRequest } from "../scans/scope";
import { SearchBox } from "../search/SearchBox";
import { useSearch } from "../search/useSearch";
import { navigate, useSettings } from "../state/location";
import { Boundary } from "../ui/Boundary";
import { Pending } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { FindingList } from "./FindingList";
import { HistoryMap } from "./HistoryMap";
import { MapControls } from "./MapControls";
import { PlacementNote } from "./PlacementNote";
import { useMeasure } from "./useMeasure";
import { VariableHistory } from "./VariableHistory";

/**
 * The first measured checkpoint that holds the variable, which stays the same as results arrive.
 * Until any is measured, the variables are those of the newest.
 */
const firstCheckpointWith = ({ columns }: History, position: number) =>
  columns.find(
    ({ values, marks, problem }) => values && !problem && marks[position] !== "absent",
  ) ?? (columns.some(({ values }) => values) ? undefined : columns.at(-1));

interface Props {
  series: SeriesRef;
  /** The number of checkpoints on the map. */
  count: number;
  /** The map's series and length differ from the listing's when `best` or `last` joins it. */
  onMapped(mapped: { series: string; count: number }): void;
}

export function SeriesHistory({ series, count, onMapped }: Props) {
  const runs = useRuns();
  const settings = useSettings("search", "variable");
  const { run } = series;
  const last = seriesCheckpoints(runs, series).at(-1);
  const measure = useMeasure(series, count);
  const { metric, role, by, against, base } = measure;

  const request = { ...scalarRequest(run, useSettings("scalar", "placement")), ...series };
  const scalars = useHeld(useAnswer("scalars", request)).result;
  const derived = useDerived(last && role === "weight" ? [{ run, checkpoint: last.name }] : []);
  const derive = derived.refs?.[0]?.derive ?? undefined;
  const scope = useSettings("within", ...STEP_KEYS);
  const asked = {
    ...series,
    ...stepsRequest(scope),
    within: scope.within,
    metric,
    role,
    by,
    ...(metric === "base" && { run_b: base?.run, checkpoint_b: base?.checkpoint }),
    ...(metric === "run" && { run_b: against?.run, series_b: against?.series, lenient: true }),
  };
  const fresh = useAnswer("history", { ...asked, derive });
  // An old result keeps its own metric and grouping, or it would be drawn as the new one.
  const { result: measured, isStale } = useHeld(withContext(fresh, { metric, by }));
  const history = measured?.value;

  // A trainer adds and deletes saves while History is open. The listing follows when another map is
  // asked for, or when the server's map has other checkpoints than the listing.
  const map = fresh.result;
  const mapped = useStable(map?.columns.map(({ checkpoint }) => checkpoint));
  useEffect(rescanSoon, [metric, role]);
  useEffect(() => {
    if (!map || !mapped) return;
    onMapped({ series: map.series, count: mapped.length });
    const onMap = new Set(mapped);
    const isNarrowed = STEP_KEYS.some((key) => scope[key]);
    const listed = checkpointsOf(runs, run).filter(
      (c) => onMap.has(c.name) || (c.series === series.series && !isNarrowed),
    );
    if (listed.length !== mapped.length || listed.some(({ name }) => !onMap.has(name)))
      rescanSoon();
  }, [mapped]);

  // Findings are about the stored run, with its optimizer, whatever the map shows.
  const findings = useHeld(useAnswer("history", { ...asked, derive: undefined }));
  const report = findings.done ? findings.result : null;
  useRecordFault("non_finite", run, report?.non_finite ?? []);
  useRecordFault("damaged", run, report?.damaged ?? []);

  const names = useStable(history?.variables);
  // A search finds stored keys too, which only a checkpoint's listing has.
  const at = { run, checkpoint: last?.name ?? "", derive };
  const listing = useAnswer("variables", at, Boolean(last && settings.search)).result;
  const variables = useMemo(() => {
    const keys = new Map(listing?.variables.map(({ name, key }) => [name, key]));
    return (names ?? []).map((name, position) => ({ name, position, key: keys.get(name) ?? name }));
  }, [names, listing]);
  const { found, error } = useSearch(variables, settings.search, ({ key }) => [key]);
  // A variable's charts read it in every save, so before a long scan none is chosen for the user.
  const hasBeenRead = history?.columns.some(({ values, sampled }) => values && !sampled);
  const fallback = hasBeenRead ? found[0] : undefined;
  const selected = variables.find(({ name }) => name === settings.variable) ?? fallback ?? null;
  const holder =
    measured?.by === "variable" &&
    (fresh.result || !derived.offer?.sides[0]?.kind) &&
    selected &&
    firstCheckpointWith(measured.value, selected.position);

  return (
    <div class="view history">
      <Progress label="Reading the checkpoints" of={[fresh]} />
      <DerivedBar derived={derived} />
      <ScanBar subject="The whole history" of={derive ? [fresh, findings] : [fresh]} hasQuickLook>
        <ScopeForm scope={scope} onChange={navigate} />
      </ScanBar>
      <ScopeNote scope={scope} onChange={navigate} />
      <FindingList answer={findings} isNarrowed={describeScope(scope) !== ""} />
      <MapControls {...measure}>
        <SearchBox setting="search" label="Search variables" error={error} />
      </MapControls>
      {scalars?.chosen && <PlacementNote run={run} scalars={scalars} />}
      {history?.parting && <h3 class={isStale ? "stale" : undefined}>{history.parting}</h3>}
      {measured ? (
        <HistoryMap
          history={measured.value}
          metric={measured.metric}
          by={measured.by}
          {...{ run, scalars, selected, isStale }}
          items={found}
        />
      ) : (
        <Pending answer={fresh} doing="Reading the checkpoints" />
      )}
      {holder && (
        <Boundary key={selected.name}>
          <VariableHistory
            series={series}
            variable={{ run, checkpoint: holder.checkpoint, variable: selected.name, derive }}
          />
        </Boundary>
      )}
    </div>
  );
}
