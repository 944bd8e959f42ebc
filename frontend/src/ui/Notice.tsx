import type { ComponentChildren } from "preact";
import { ApiError } from "../api/client";
import { type Answer, isHeld, retryFailed } from "../api/queries";
import type { Problem } from "../api/types";
import { Button } from "./Button";
import { MIN_PROGRESS } from "./Progress";
import "./notice.css";

interface Props {
  title: string;
  role?: "alert" | "status";
  children?: ComponentChildren;
}

/** A message shown in place of missing content. */
export function Notice({ title, role = "status", children }: Props) {
  return (
    <div class={`notice ${role}`} role={role}>
      <p class="notice-title">{title}</p>
      {children}
    </div>
  );
}

const TITLES: Record<Problem["code"], string> = {
  not_found: "Not found",
  bad_request: "That cannot be shown",
  bad_selection: "That selection does not fit",
  too_large: "Too large",
  unsupported: "No values to show",
  being_written: "Being written",
  incomplete: "Incomplete",
  damaged: "Damaged",
  gone: "Gone",
  changed: "The files keep changing",
  unreadable: "Unreadable",
};

export function ProblemNotice({ problem }: { problem: Problem }) {
  return (
    <Notice title={TITLES[problem.code]} role={problem.code === "unsupported" ? "status" : "alert"}>
      <p>{problem.message}</p>
    </Notice>
  );
}

interface FailureProps {
  error: Error;
  retry?(): void;
  action?: string;
}

export function Failure({ error, retry = retryFailed, action = "Try again" }: FailureProps) {
  const code = error instanceof ApiError ? error.code : null;
  const title = code ? TITLES[code] : "Something went wrong";
  return (
    <Notice title={title} role="alert">
      <p>{error.message}</p>
      {code !== "unsupported" && <Button onClick={retry}>{action}</Button>}
    </Notice>
  );
}

/** Shows a request's error or progress until it has a result. */
export function Pending({ answer, doing }: { answer: Answer<unknown>; doing: string }) {
  if (answer.error) return <Failure error={answer.error} />;
  if (isHeld(answer)) return <p class="notice">Not read yet</p>;
  return (
    <div class="notice waiting" role="status">
      <p>{doing}…</p>
      <progress aria-label={doing} value={Math.max(answer.progress, MIN_PROGRESS)} />
    </div>
  );
}
