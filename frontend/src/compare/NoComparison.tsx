import { ApiError } from "../api/client";
import type { Answer } from "../api/queries";
import { navigate, useSettings } from "../state/location";
import { reset } from "../state/settings";
import { Failure, Pending } from "../ui/Notice";

/** Shown while a comparison is loading, or if the server refused it. */
export function NoComparison({ answer }: { answer: Answer<unknown> }) {
  const { pairs, renames } = useSettings("pairs", "renames");
  const { error } = answer;
  // Rules stay in the URL when the checkpoints change, and may no longer apply.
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
    <Pending answer={answer} doing="Pairing the variables" />
  );
}
