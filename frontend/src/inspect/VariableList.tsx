import { useMemo } from "preact/hooks";
import type { CheckpointRef, ListedVariable, Listing } from "../api/types";
import { formatBytes } from "../lib/format";
import { useStable } from "../lib/hooks";
import { createStore } from "../lib/store";
import { ModelRow } from "../model/ModelRow";
import { SearchBox } from "../search/SearchBox";
import { useSearch } from "../search/useSearch";
import { useSettings } from "../state/location";
import { showVariable } from "../state/moves";
import type { Settings } from "../state/settings";
import { NoMatch } from "../table/NoMatch";
import { RoleFilter } from "../table/RoleFilter";
import type { TableState } from "../table/useTreeRows";
import { VariableTable } from "../table/VariableTable";
import { columnsFor, variableBadges } from "./columns";
import { namingOf, withRole } from "./inventory";

const tableState = createStore<TableState>({ isTree: true, sorting: null });

interface Props {
  at: CheckpointRef;
  variables: ListedVariable[];
  totals: Listing["totals"];
  role: Settings["role"];
  selected: ListedVariable | null;
}

export function VariableList({ variables, totals, role, selected, ...props }: Props) {
  const at = useStable(props.at);
  const { search } = useSettings("search");
  const { found, error } = useSearch(variables, search, ({ key }) => [key]);
  const items = useMemo(() => withRole(found, role), [found, role]);
  const naming = useMemo(() => namingOf(role === "weight" ? variables : []), [variables, role]);
  const columns = useMemo(() => columnsFor(at, withRole(variables, role)), [at, variables, role]);
  return (
    <>
      <SearchBox setting="search" label="Search variables" error={error} />
      <div class="toolbar">
        <RoleFilter
          value={role}
          detail={(one) => (one === "all" ? undefined : formatBytes(totals[one]?.bytes ?? 0))}
        />
      </div>
      {variables.length > 1 && <ModelRow isChosen={selected === null} />}
      <VariableTable
        {...{ items, naming, columns, selected }}
        tableState={tableState}
        select={({ name }) => showVariable(name)}
        badges={variableBadges}
        empty={<NoMatch elsewhere={found.length} widen={{ role: "all" }} />}
      />
    </>
  );
}
