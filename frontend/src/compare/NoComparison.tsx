import { ApiError } from "../api/client";
import type { Answer } from "../api/queries";
import { navigate, useSettings } from "../state/location";
import { reset } from "../state/settings";
import { Awaiting, Failure } from "../ui/Notice";

/** Stands in for a comparison that has not come, or that was refused. */
export function NoComparison({ answer }: { answer: Answer<unknown> }) {
  const { pairs, renames } = useSettings("pairs", "renames");
  const { error } = answer;
  // Rules outlast the checkpoints that they were made for.
  const mayBeTheRules =
    error instanceof ApiError &&
    (error.code === "not_found" || error.code === "bad_request") &&
    pairs.length + renames.length > 0;
  return mayBeTheRules ? (
    <Failure
      error={error}
      retry={() => navigate(reset("pairs", "renames"))}
      action="Compare without your pairs and rules"
    />
  ) : (
    <Awaiting answer={answer} doing="Pairing the variables" />
  );
}
