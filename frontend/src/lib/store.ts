import { replaceEqualDeep } from "@tanstack/preact-query";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useForceUpdate } from "./hooks";

export interface Store<T> {
  get(): T;
  set(value: T): void;
  subscribe(listener: () => void): () => void;
}

export function createStore<T>(initial: T): Store<T> {
  let current = initial;
  const listeners = new Set<() => void>();
  return {
    get: () => current,
    set(value) {
      current = value;
      for (const listener of [...listeners]) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** Subscribes to part of a store, and renders again only when that part changes deeply. */
export function useStore<T, Part = T>(
  store: Store<T>,
  select = (value: T) => value as unknown as Part,
): Part {
  const render = useForceUpdate();
  const shown = useRef<Part | undefined>(undefined);
  const part = replaceEqualDeep(shown.current, select(store.get()));
  shown.current = part;
  useLayoutEffect(() => {
    const check = () => {
      if (replaceEqualDeep(part, select(store.get())) !== part) render();
    };
    check();
    return store.subscribe(check);
  });
  return part;
}
