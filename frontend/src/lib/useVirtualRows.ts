import {
  elementScroll,
  observeElementOffset,
  observeElementRect,
  Virtualizer,
} from "@tanstack/virtual-core";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useForceUpdate } from "./hooks";

/** Which of `count` equally tall rows, under a sticky header, are in sight. */
export function useVirtualRows(count: number, rowHeight: number, headerHeight = 0) {
  const scroller = useRef<HTMLDivElement | null>(null);
  const render = useForceUpdate();
  const options = {
    count,
    overscan: 6,
    paddingStart: headerHeight,
    scrollPaddingStart: headerHeight,
    estimateSize: () => rowHeight,
    getScrollElement: () => scroller.current,
    onChange: () => render(),
    observeElementRect,
    observeElementOffset,
    scrollToFn: elementScroll,
  };
  const [virtualizer] = useState(() => new Virtualizer<HTMLDivElement, HTMLElement>(options));
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), [virtualizer]);
  useLayoutEffect(() => virtualizer._willUpdate());
  /** Scrolls just enough for a row at the edge, and puts one from further away in the middle. */
  const reveal = (index: number) => {
    const { startIndex = 0, endIndex = 0 } = virtualizer.range ?? {};
    const isNear = index >= startIndex - 1 && index <= endIndex + 1;
    virtualizer.scrollToIndex(index, { align: isNear ? "auto" : "center" });
  };
  return { scroller, virtualizer, reveal };
}
