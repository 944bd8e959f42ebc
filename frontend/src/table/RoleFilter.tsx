import type { Role } from "../api/routes";
import { navigate } from "../state/location";
import type { Settings } from "../state/settings";
import { Segmented } from "../ui/Segmented";

export const ROLES: Role[] = ["weight", "optimizer", "other"];

export const ROLE_LABELS: Record<Settings["role"], string> = {
  weight: "Weights",
  optimizer: "Optimizer",
  other: "Other",
  all: "All",
};

export const rolesOf = (role: Settings["role"]) => (role === "all" ? ROLES : [role]);

interface Props {
  value: Settings["role"];
  detail?(role: Settings["role"]): string | undefined;
}

export function RoleFilter({ value, detail }: Props) {
  return (
    <Segmented
      label="Role"
      choices={ROLE_LABELS}
      detail={detail}
      value={value}
      onChange={(role) => navigate({ role })}
    />
  );
}
