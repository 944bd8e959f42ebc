import type { ComponentChildren } from "preact";
import { navigate, urlFor } from "./location";
import type { Change } from "./settings";

interface Props {
  to: Change;
  current?: boolean;
  onFollow?(): void;
  children: ComponentChildren;
}

/** A real link, so that it can also be copied or opened in another browser tab. */
export function Link({ to, current, onFollow, children }: Props) {
  // The URL is refreshed on use, because other settings may have changed since rendering.
  const refresh = (event: { currentTarget: HTMLAnchorElement }) => {
    event.currentTarget.href = urlFor(to);
  };
  return (
    <a
      href={urlFor(to)}
      aria-current={current ? "page" : undefined}
      onPointerDown={refresh}
      onFocus={refresh}
      onClick={(event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        navigate(to);
        onFollow?.();
      }}
    >
      {children}
    </a>
  );
}
