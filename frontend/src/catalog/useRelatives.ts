import { useQuery } from "@tanstack/preact-query";
import { routeQuery, toAnswer } from "../api/queries";
import type { CheckpointRef } from "../api/types";

/** The other runs that are likeliest to hold the same model. `useCatalog` keeps this current. */
export function useRelatives(to: CheckpointRef | null | undefined) {
  const params = { run: to?.run ?? "", checkpoint: to?.checkpoint ?? "" };
  return toAnswer(useQuery({ ...routeQuery("relatives", params, new Map()), enabled: !!to }));
}
