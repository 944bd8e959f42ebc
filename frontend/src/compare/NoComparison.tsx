import { ApiError } from "../api/client";
import type { Answer } from "../api/queries";
import { navigate, useSettings } from "../state/location";
import { reset } from "../state/settings";
import { Failure, Pending } from "../ui/Notice";

/** Shown while a comparison is loading, or if the server refused it. */
export function NoComparison({ answer }: { answer: Answer<unknown> }) {
  const { renames } = useSettings("renames");
  const { error } = answer;
  // A rule may be malformed or too slow.
  const mayBeTheRules =
    error instanceof ApiError &&
    (error.code === "too_large" || error.code === "bad_request") &&
    renames.length > 0;
  return mayBeTheRules ? (
    <Failure
      error={error}
      retry={() => navigate(reset("renames", "renamed_side"))}
      action="Compare without your rules"
    />
  ) : (
    <Pending answer={answer} doing="Pairing the variables" />
  );
}
