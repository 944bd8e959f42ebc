import type { ComponentChildren } from "preact";
import type { Problem } from "../api/types";
import "./badge.css";

export type Tone = "plain" | "good" | "warning" | "error";

interface Props {
  tone?: Tone;
  title?: string;
  children: ComponentChildren;
}

export function Badge({ tone = "plain", title, children }: Props) {
  return (
    <span class={`badge ${tone}`} title={title}>
      {children}
    </span>
  );
}

const TONES: Partial<Record<Problem["code"], Tone>> = {
  being_written: "warning",
  changed: "warning",
  incomplete: "warning",
  gone: "plain",
  unsupported: "plain",
};

export function ProblemBadge({ problem }: { problem: Problem }) {
  return (
    <Badge tone={TONES[problem.code] ?? "error"} title={problem.message}>
      {problem.code.replace("_", " ")}
    </Badge>
  );
}

export function Dot({ colour }: { colour: string }) {
  return <span class="dot" style={{ background: `var(--${colour})` }} />;
}
