import { useQuery } from "@tanstack/preact-query";
import { useEffect, useState } from "preact/hooks";
import { routeQuery, toAnswer } from "../api/queries";
import type { Check, CheckedCheckpoint } from "../api/types";
import { useRecordFault } from "../catalog/faults";
import { newScan, reload } from "../catalog/useCatalog";
import { FindingItem } from "../history/FindingList";
import { ResumeAdvice } from "../history/ResumeAdvice";
import { formatInteger, plural } from "../lib/format";
import { ScanBar } from "../scans/ScanBar";
import { ScopeForm, ScopeNote } from "../scans/ScopeForm";
import { type Scope, stepsRequest } from "../scans/scope";
import { Link } from "../state/Link";
import { Badge, ProblemBadge } from "../ui/Badge";
import { Dialog } from "../ui/Dialog";
import { Name } from "../ui/Name";
import { Pending } from "../ui/Notice";

const LISTED_VARIABLES = 10;

function Outcome(props: CheckedCheckpoint) {
  const { whole, non_finite, problem, damaged, checksummed, variables } = props;
  const state = problem ? (
    <ProblemBadge problem={problem} />
  ) : (
    <Badge tone={whole && !non_finite ? "good" : "error"}>
      {!whole ? "damaged" : non_finite ? "NaN" : "whole"}
    </Badge>
  );
  const unchecked = variables - checksummed;
  return (
    <>
      <td>{state}</td>
      <td>
        {problem && <p>{problem.message}</p>}
        {whole && (
          <p class="muted">
            {checksummed > 0 && `${plural(checksummed, "checksum")} verified. `}
            {unchecked > 0 && `No checksum is stored for ${plural(unchecked, "variable")}.`}
          </p>
        )}
        {damaged.slice(0, LISTED_VARIABLES).map(({ variable, message }) => (
          <p key={variable}>
            <b>{variable}</b>: {message}
          </p>
        ))}
        {damaged.length > LISTED_VARIABLES && (
          <p>and {formatInteger(damaged.length - LISTED_VARIABLES)} more</p>
        )}
      </td>
    </>
  );
}

interface Props {
  run: string;
  onClose(): void;
}

function Conclusion({ check, onClose }: { check: Check; onClose(): void }) {
  const alarms = check.findings.filter(({ severity }) => severity !== "info");
  return (
    <>
      <h3>{check.verdict}</h3>
      {check.runs.map((run) => (
        <ResumeAdvice key={run.name} run={run} onFollow={onClose} />
      ))}
      <ul class="findings">
        {alarms.map((finding) => (
          <FindingItem key={finding.message} finding={finding} onFollow={onClose} />
        ))}
      </ul>
      {check.coverage.unlisted.map((reason) => (
        <p key={reason} class="banner">
          Not searched: {reason}
        </p>
      ))}
    </>
  );
}

export function VerifyDialog({ run, onClose }: Props) {
  // Each opening is a request of its own, which reads what is on disk now.
  const [scan] = useState(newScan);
  const [scope, setScope] = useState<Scope>({ first_step: "", last_step: "", every: "" });
  const query = routeQuery("verify", { run, scan, ...stepsRequest(scope) }, new Map());
  const answer = toAnswer(useQuery(query), query.queryKey);
  const checkpoints = answer.result?.checkpoints ?? [];
  const names = (has: (one: CheckedCheckpoint) => boolean) =>
    checkpoints.filter(has).map(({ checkpoint }) => checkpoint);
  useRecordFault(
    "damaged",
    run,
    names(({ damaged }) => damaged.length > 0),
  );
  useRecordFault(
    "non_finite",
    run,
    names(({ non_finite }) => answer.done && non_finite),
  );
  useEffect(() => {
    if (answer.done && answer.result) reload();
  }, [answer.done]);
  return (
    <Dialog title={`Verify ${run}`} onClose={onClose}>
      <ScanBar subject="Verifying" of={[answer]}>
        <ScopeForm scope={scope} onChange={setScope} />
      </ScanBar>
      <ScopeNote scope={scope} onChange={setScope} />
      {answer.estimate && (
        <p class="muted">
          Samples cannot verify a file, but{" "}
          <Link to={{ view: "history", run, checkpoint: null, series: null }} onFollow={onClose}>
            History
          </Link>{" "}
          offers a quick look.
        </p>
      )}
      {answer.done && answer.result ? (
        <Conclusion check={answer.result} onClose={onClose} />
      ) : (
        !answer.estimate && <Pending answer={answer} doing="Reading every file" />
      )}
      <table class="plain-table prose verified">
        <tbody>
          {checkpoints.toReversed().map((one) => (
            <tr key={one.checkpoint}>
              <th scope="row">
                <Name text={one.checkpoint} />
              </th>
              <Outcome {...one} />
            </tr>
          ))}
        </tbody>
      </table>
    </Dialog>
  );
}
