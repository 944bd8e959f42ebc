import { sum } from "d3-array";
import { useMemo } from "preact/hooks";
import type { ComparisonTable } from "../api/types";
import { formatInteger, formatPercent } from "../lib/format";
import { useStable } from "../lib/hooks";
import { clamp } from "../lib/numbers";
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
import { columnsFor, pairBadges } from "./columns";
import { aliasesOf, hasStatus, LINE_NAMING, type Line } from "./pairs";

const FILTERS: Record<Settings["status"], string> = {
  all: "All",
  changed: "Changed",
  close: "Close",
  identical: "Identical",
  shape: "Shape",
  unpaired: "One side",
  unreadable: "Unreadable",
};

const COLUMN_KEYS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

const tableState = createStore<TableState>({
  isTree: false,
  sorting: { id: "change0", descending: true },
});

interface Props {
  lines: Line[];
  results: (ComparisonTable | null)[];
  /** The checkpoint of each column. */
  titles: string[];
  /** Why a column has no comparison. */
  failures: (string | null)[];
  /** Whether a side is dequantised, so that the change is also shown in dB. */
  showsNoise: boolean;
  column: number;
  selected: Line | null;
}

export function PairTable({ lines, results, column, selected, ...props }: Props) {
  const { search, status } = useSettings("search", "status");
  const { found, error } = useSearch(lines, search, aliasesOf);
  const items = useMemo(() => found.filter((line) => hasStatus(line, status)), [found, status]);
  const titles = useStable(props.titles);
  const failures = useStable(props.failures);
  const columns = useMemo(
    () => columnsFor(titles, results, failures, column, props.showsNoise),
    [titles, results, failures, column, props.showsNoise],
  );
  const counts = useMemo(() => {
    const filters = Object.keys(FILTERS) as Settings["status"][];
    return new Map(filters.map((one) => [one, sum(lines, (line) => +hasStatus(line, one))]));
  }, [lines]);
  const relative = results[column]?.rel_l2;
  const changeColumn = (key: string) => {
    const move = COLUMN_KEYS[key];
    if (move) amend({ column: clamp(column + move, 0, titles.length - 1) });
    return move !== undefined;
  };
  return (
    <>
      <div class="toolbar">
        <Segmented
          label="Status"
          choices={FILTERS}
          only={[...counts.keys()].filter((one) => counts.get(one) || one === status)}
          detail={(one) => formatInteger(counts.get(one) ?? 0)}
          value={status}
          onChange={(to) => navigate({ status: to })}
        />
        {titles.length > 1 && <span class="muted">in any column</span>}
      </div>
      <SearchBox setting="search" label="Search variables" error={error} />
      {lines.length > 1 && (
        <ModelRow isChosen={selected === null}>
          {relative != null && formatPercent(relative)}
        </ModelRow>
      )}
      <VariableTable
        {...{ items, columns, selected }}
        naming={LINE_NAMING}
        tableState={tableState}
        select={({ name, namedIn }) => ({ ...showVariable(name), named_in: namedIn })}
        badges={pairBadges}
        onKey={changeColumn}
        empty={<NoMatch elsewhere={found.length} widen={{ status: "all" }} />}
      />
    </>
  );
}
