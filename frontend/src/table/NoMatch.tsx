import { plural } from "../lib/format";
import { Link } from "../state/Link";
import { useSettings } from "../state/location";
import type { Change } from "../state/settings";
import { Notice } from "../ui/Notice";

interface Props {
  /** How many variables `widen` would bring into the table. */
  elsewhere?: number;
  widen?: Change;
}

export function NoMatch({ elsewhere = 0, widen }: Props) {
  const { search } = useSettings("search");
  return (
    <Notice title={search ? "No variable here matches" : "No variables here"}>
      {widen && elsewhere > 0 && (
        <Link to={widen}>Show {plural(elsewhere, "variable")} of other kinds</Link>
      )}
    </Notice>
  );
}
