import { sum } from "d3-array";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Answer } from "../api/queries";
import type { ComparisonTable } from "../api/types";
import { formatInteger, formatPercent } from "../lib/format";
import { useStable } from "../lib/hooks";
import { ARROWS } from "../lib/keys";
import { clamp, finite } from "../lib/numbers";
import { createStore } from "../lib/store";
import { ModelRow } from "../model/ModelRow";
import { SearchBox } from "../search/SearchBox";
import { useSearch } from "../search/useSearch";
import { amend, navigate, useSettings } from "../state/location";
import { showVariable } from "../state/moves";
import type { Settings } from "../state/settings";
import { NoMatch } from "../table/NoMatch";
import type { TableState } from "../table/useTreeRows";
import { VariableTable } from "../table/VariableTable";
import { Segmented } from "../ui/Segmented";
import { Caveats } from "./ChangeCell";
import { columnsFor, overWholeScopes, pairBadges } from "./columns";
import { NoComparison } from "./NoComparison";
import { aliasesOf, hasStatus, LINE_NAMING, type Line, rowsIn } from "./pairs";

const FILTERS: Record<Settings["status"], string> = {
  all: "All",
  changed: "Changed",
  close: "Close",
  identical: "Identical",
  shape: "Shape",
  unpaired: "One side",
  unreadable: "Unreadable",
};

/** A small model, or what a filter finds, is listed by change. A larger model goes by scope. */
const LISTED_FLAT = 30;
const flatState = createStore<TableState>({
  isTree: false,
  sorting: { id: "change0", descending: true },
});
const treeState = createStore<TableState>({ isTree: true, sorting: null, startsFolded: true });

interface Props {
  lines: Line[];
  results: (ComparisonTable | null)[];
  /** The checkpoint of each column. */
  titles: string[];
  /** The current requests, which `results` may lag behind. */
  answers: Answer<ComparisonTable>[];
  /** Whether a side is dequantised, so that the change is also shown in dB. */
  showsNoise: boolean;
  column: number;
  selected: Line | null;
  filters: ComponentChildren;
  actions: ComponentChildren;
}

export function PairTable({ lines, results, answers, column, selected, ...props }: Props) {
  const { search, status } = useSettings("search", "status");
  const { found, error } = useSearch(lines, search, aliasesOf);
  const items = useMemo(() => found.filter((line) => hasStatus(line, status)), [found, status]);
  const titles = useStable(props.titles);
  const failures = useStable(answers.map(({ error }) => error?.message ?? null));
  const isFiltered = search !== "" || status !== "all";
  const columns = useMemo(() => {
    const all = columnsFor(titles, results, failures, column, props.showsNoise);
    return isFiltered ? all.map((one) => overWholeScopes(one, lines)) : all;
  }, [titles, results, failures, column, props.showsNoise, isFiltered, lines]);
  const counts = useMemo(() => {
    const filters = Object.keys(FILTERS) as Settings["status"][];
    return new Map(filters.map((one) => [one, sum(lines, (line) => +hasStatus(line, one))]));
  }, [lines]);
  const relative = finite(results[column]?.rel_l2);
  const caveats = useMemo(() => <Caveats rows={rowsIn(lines, column)} />, [lines, column]);
  const answer = answers[column];
  const changeColumn = (key: string) => {
    const move = ARROWS[key]?.column;
    if (move) amend({ column: clamp(column + move, 0, titles.length - 1) });
    return Boolean(move);
  };
  return (
    <>
      <div class="toolbar">
        {props.filters}
        {lines.length > 0 && (
          <Segmented
            label="Status"
            choices={FILTERS}
            only={[...counts.keys()].filter((one) => counts.get(one) || one === status)}
            detail={(one) => formatInteger(counts.get(one) ?? 0)}
            value={status}
            onChange={(to) => navigate({ status: to })}
          />
        )}
        {titles.length > 1 && lines.length > 0 && <span class="muted">in any column</span>}
      </div>
      <div class="toolbar">
        <SearchBox setting="search" label="Search variables" error={error} />
        {props.actions}
      </div>
      {lines.length > 1 && (
        <ModelRow isChosen={selected === null}>
          {relative !== null && <span>{formatPercent(relative)}</span>}
          {caveats}
        </ModelRow>
      )}
      {answer && !results.some(Boolean) ? (
        <NoComparison answer={answer} />
      ) : (
        <VariableTable
          {...{ items, columns, selected }}
          naming={LINE_NAMING}
          tableState={lines.length > LISTED_FLAT && !isFiltered ? treeState : flatState}
          select={({ name, namedIn }) => ({ ...showVariable(name), named_in: namedIn })}
          badges={pairBadges}
          onKey={changeColumn}
          empty={<NoMatch elsewhere={found.length} widen={{ status: "all" }} />}
        />
      )}
    </>
  );
}
