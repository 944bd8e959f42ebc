/** Keeps the settings and the URL of the TensorBoard page in sync. */
import { useEffect } from "preact/hooks";
import { useStable } from "../lib/hooks";
import { createStore, useStore } from "../lib/store";
import { type Change, readHash, type Settings, writeHash } from "./settings";

/** URL writes are delayed, because browsers refuse one for every frame of a drag. */
const WRITE_DELAY_MS = 300;

const settings = createStore(readHash(""));
let pendingWrite: number | undefined;

const settingsInUrl = () => writeHash("", readHash(parent.location.hash));
let lastInUrl = "";

export function urlFor(change: Change): string {
  const url = new URL(parent.location.href);
  url.hash = writeHash(url.hash, { ...settings.get(), ...change });
  return url.href;
}

function cancelWrite() {
  clearTimeout(pendingWrite);
  pendingWrite = undefined;
}

function write() {
  cancelWrite();
  // A link that was just pasted must not be overwritten before its `hashchange` arrives.
  if (settingsInUrl() !== lastInUrl) return;
  parent.history.replaceState(parent.history.state, "", urlFor({}));
  lastInUrl = settingsInUrl();
}

export function followLocation() {
  const read = () => {
    cancelWrite();
    lastInUrl = settingsInUrl();
    settings.set(readHash(parent.location.hash));
  };
  parent.addEventListener("hashchange", read);
  read();
}

/** Changes settings and adds an entry to the browser's history, so that Back undoes it. */
export function navigate(change: Change) {
  if (pendingWrite !== undefined) write();
  const url = urlFor(change);
  if (url !== parent.location.href) parent.history.pushState(parent.history.state, "", url);
  lastInUrl = settingsInUrl();
  settings.set({ ...settings.get(), ...change });
}

/** Changes settings without a history entry, for adjustments such as a pan or a keystroke. */
export function amend(change: Change) {
  settings.set({ ...settings.get(), ...change });
  pendingWrite ??= window.setTimeout(write, WRITE_DELAY_MS);
}

/** For event handlers, which may run before a change has been rendered. */
export const currentSettings = settings.get;

export function useSettings<Key extends keyof Settings>(...keys: Key[]): Pick<Settings, Key> {
  return useStore(
    settings,
    (all) => Object.fromEntries(keys.map((key) => [key, all[key]])) as Pick<Settings, Key>,
  );
}

/** Writes a default such as the newest checkpoint to the URL, so a new save changes nothing. */
export function usePinned(change: Change | null) {
  const stable = useStable(change);
  useEffect(() => {
    if (stable) amend(stable);
  }, [stable]);
}
