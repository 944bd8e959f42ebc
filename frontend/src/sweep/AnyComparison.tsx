import type { CheckpointRef } from "../api/types";
import { CompareView } from "../compare/CompareView";
import { usePinned, useSettings } from "../state/location";
import { MANY } from "./ShowSwitch";
import { SweepView } from "./SweepView";

/** Many runs open as whole models, unless the link is about their variables. */
export function AnyComparison({ lineup }: { lineup: CheckpointRef[] }) {
  const { show, variable, search, status } = useSettings("show", "variable", "search", "status");
  const hasManyRuns = new Set(lineup.map(({ run }) => run)).size >= MANY;
  const isOfVariables = variable !== null || search !== "" || status !== "all";
  // Clearing the search must not take the table away.
  usePinned(show === "auto" && hasManyRuns && isOfVariables ? { show: "variables" } : null);
  const showsModels = show === "auto" ? hasManyRuns && !isOfVariables : show === "models";
  const View = showsModels && lineup.length >= MANY ? SweepView : CompareView;
  return <View lineup={lineup} />;
}
