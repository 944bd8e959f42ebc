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

interface Props {
  value: Settings["role"];
  detail?(role: Settings["role"]): string | undefined;
}

export function RoleFilter({ value, detail }: Props) {
  return (
    <Segmented
      label="Role"
      choices={[...ROLES, "all" as const].map((role) => ({
        value: role,
        label: ROLE_LABELS[role],
        detail: detail?.(role),
      }))}
      value={value}
      onChange={(role) => navigate({ role })}
    />
  );
}
