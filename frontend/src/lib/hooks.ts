import { replaceEqualDeep } from "@tanstack/preact-query";
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";

export interface Size {
  width: number;
  height: number;
}

/** The size of an element that stays mounted. It keeps its last size while the tab is hidden. */
export function useSize<E extends HTMLElement = HTMLDivElement>(): [RefObject<E | null>, Size] {
  const ref = useRef<E | null>(null);
  const [size, setSize] = useState<Size>({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = element;
      if (width && height) setSize((old) => replaceEqualDeep(old, { width, height }));
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [ref, size];
}

export const useForceUpdate = () => useReducer<number, void>((count) => count + 1, 0)[1];

/** The same object for as long as `value` is deeply equal. */
export function useStable<T>(value: T): T {
  const kept = useRef(value);
  kept.current = replaceEqualDeep(kept.current, value);
  return kept.current;
}

/** Follows `value` at once after a pause, but changes at most once in `milliseconds`. */
export function useThrottled<T>(value: T, milliseconds: number): T {
  const latest = useStable(value);
  const passed = useRef({ value: latest, holdsUntil: 0 });
  const render = useForceUpdate();
  const now = performance.now();
  if (latest !== passed.current.value && now >= passed.current.holdsUntil) {
    passed.current = { value: latest, holdsUntil: now + milliseconds };
  }
  useEffect(() => {
    if (latest === passed.current.value) return;
    const timer = setTimeout(render, passed.current.holdsUntil - performance.now() + 1);
    return () => clearTimeout(timer);
  });
  return passed.current.value;
}
