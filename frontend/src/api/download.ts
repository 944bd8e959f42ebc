import { expectedVersions, type Runs } from "../catalog/runs";
import { reload } from "../catalog/useCatalog";
import { saveFile } from "../host/host";
import { get, isOutdated } from "./client";

/**
 * Fetches first, so that a refusal becomes a message and not a saved error page. Files that were
 * replaced are refused too: an export must hold the values that are on the screen.
 */
export async function download(
  route: "slice" | "comparison_file" | "rows_file" | "sweep_file",
  params: object,
  runs: Runs,
  fileName: string,
) {
  const response = await get(route, { ...params, ...expectedVersions(runs, params) }).catch(
    (error) => {
      if (isOutdated(error)) reload();
      throw error;
    },
  );
  saveFile(await response.blob(), fileName.replace(/[^\p{L}\p{N}.-]+/gu, "_").slice(-150));
}
