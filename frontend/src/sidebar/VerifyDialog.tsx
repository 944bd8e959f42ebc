import { useAnswer } from "../api/queries";
import type { Check, CheckedCheckpoint } from "../api/types";
import { useRecordVerdict } from "../catalog/verdicts";
import { formatInteger, plural } from "../lib/format";
import { Link } from "../state/Link";
import { inspect } from "../state/moves";
import { Badge, ProblemBadge } from "../ui/Badge";
import { Dialog } from "../ui/Dialog";
import { Name } from "../ui/Name";
import { Pending } from "../ui/Notice";

const LISTED_VARIABLES = 10;

function Outcome({ whole, problem, damaged, checksummed, variables }: CheckedCheckpoint) {
  const state = problem ? (
    <ProblemBadge problem={problem} />
  ) : (
    <Badge tone={whole ? "good" : "error"}>{whole ? "whole" : "damaged"}</Badge>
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

function Conclusion({ run, onClose, checkpoints, runs, findings }: Props & Check) {
  const resume = runs[0]?.resume_checkpoint ?? null;
  if (resume === null) {
    const isUnread = checkpoints.some(({ problem }) => problem?.code === "unsupported");
    return (
      <h3>No checkpoint of this run {isUnread ? "could be verified" : "is fit to resume from"}.</h3>
    );
  }
  if (checkpoints.every(({ whole }) => whole) && findings[0]?.severity !== "error") {
    return checkpoints.every(({ checksummed, variables }) => checksummed === variables) ? (
      <h3>Every checkpoint is whole.</h3>
    ) : (
      <h3>No damage was found, but values without a checksum could hide some.</h3>
    );
  }
  return (
    <h3>
      The newest {findings[0]?.kind === "non_finite" ? "clean" : "whole"} checkpoint is{" "}
      <Link to={inspect({ run, checkpoint: resume }, null)} onFollow={onClose}>
        {resume}
      </Link>
      .
    </h3>
  );
}

export function VerifyDialog({ run, onClose }: Props) {
  const answer = useAnswer("verify", { run });
  const checkpoints = answer.result?.checkpoints ?? [];
  useRecordVerdict(
    "damaged",
    run,
    checkpoints.filter(({ damaged }) => damaged.length > 0).map(({ checkpoint }) => checkpoint),
  );
  return (
    <Dialog title={`Verify ${run}`} onClose={onClose}>
      {answer.done && answer.result ? (
        <Conclusion {...{ run, onClose }} {...answer.result} />
      ) : (
        <Pending answer={answer} doing="Reading every file" />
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
