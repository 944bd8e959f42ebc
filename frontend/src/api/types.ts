/**
 * What the server takes and answers. Every route is a GET, relative to the tab's page.
 * A failure is a 4xx holding an `ErrorBody`. Booleans travel as 1 and 0, lists of numbers joined
 * by commas, and lists of text as a repeated parameter.
 *
 * The files of `contract/` follow the modules of the server's `routes/`.
 */
export type * from "./contract/common";
export type * from "./contract/comparing";
export type * from "./contract/history";
export type * from "./contract/listing";
export type * from "./contract/tensors";
