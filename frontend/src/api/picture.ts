import type { Slow } from "./routes";
import type { PictureHeader } from "./types";

export const NAN_FLAG = 1;
export const PLUS_INF_FLAG = 2;
export const MINUS_INF_FLAG = 4;

export interface Picture extends PictureHeader {
  low: Float32Array;
  high: Float32Array;
  flags: Uint8Array;
}

export function decodePicture(body: ArrayBuffer): Slow<Picture> {
  const headerBytes = new DataView(body).getUint32(0, true);
  const header: Slow<PictureHeader> = JSON.parse(
    new TextDecoder().decode(new Uint8Array(body, 4, headerBytes)),
  );
  if (!header.result) return { ...header, result: null };
  const bins = header.result.height * header.result.width;
  const start = 4 + headerBytes;
  const result = {
    ...header.result,
    low: new Float32Array(body, start, bins),
    high: new Float32Array(body, start + 4 * bins, bins),
    flags: new Uint8Array(body, start + 8 * bins, bins),
  };
  return { ...header, result };
}
