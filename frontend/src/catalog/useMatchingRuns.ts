import { useMemo } from "preact/hooks";
import { useSearch } from "../search/useSearch";
import { useSettings } from "../state/location";
import { useRuns } from "./context";

/** The runs that pass the sidebar's filter. */
export function useMatchingRuns() {
  const runs = useRuns();
  const { run_filter: filter } = useSettings("run_filter");
  const all = useMemo(() => [...runs.values()], [runs]);
  return { ...useSearch(all, filter), isFiltered: filter !== "" };
}
