/** What the tab takes from the TensorBoard page around it. None of this is an official API. */
import { createStore, useStore } from "../lib/store";

const dark = createStore(false);

export const useDark = () => useStore(dark);

/** Read from the host page, as `prefers-color-scheme` ignores TensorBoard's theme switch. */
export function followTheme() {
  const hostBody = parent.document.body;
  const apply = () => {
    const isDark = hostBody.classList.contains("dark-mode");
    document.body.classList.toggle("dark", isDark);
    dark.set(isDark);
  };
  new MutationObserver(apply).observe(hostBody, { attributeFilter: ["class"] });
  apply();
}

/** TensorBoard calls this for its reload button and on each automatic reload. */
export function onReload(reload: () => void) {
  if (!window.frameElement) return;
  Object.assign(window.frameElement, { reload });
  if (!window.frameElement.hasAttribute("title")) {
    window.frameElement.setAttribute("title", "Checkpoints");
  }
}

/** TensorBoard keeps the frame alive, but hidden, while another of its tabs is open. */
export function onVisibility(listener: (isVisible: boolean) => void) {
  const frame = window.frameElement as HTMLElement | null;
  const tell = () => listener(!document.hidden && frame?.style.visibility !== "hidden");
  if (frame) new MutationObserver(tell).observe(frame, { attributeFilter: ["style"] });
  document.addEventListener("visibilitychange", tell);
}

/** Copies TensorBoard's font declarations, because an iframe inherits none. */
export function copyHostFonts() {
  const base = new URL(".", parent.location.href).href;
  const faces = [...parent.document.querySelectorAll("style")]
    .flatMap(({ sheet }) => [...(sheet?.cssRules ?? [])])
    .filter(({ cssText }) => cssText.startsWith("@font-face") && cssText.includes("/font-roboto/"))
    .map(({ cssText }) => cssText.replace('url("/font-roboto/', () => `url("${base}font-roboto/`));
  document.head.appendChild(document.createElement("style")).textContent = faces.join("\n");
}

export function loadStyles(): Promise<unknown> {
  const link = document.createElement("link");
  link.rel = "stylesheet";
  link.href = new URL("index.css", import.meta.url).href;
  document.head.append(link);
  return new Promise((resolve) => {
    link.onload = resolve;
    link.onerror = resolve;
  });
}

/** A theme colour, for a canvas, which cannot use CSS variables. */
export const themeValue = (name: string) =>
  getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/**
 * The link belongs to TensorBoard's page. Firefox would treat one of the tab's own as loading a
 * `blob:` URL into the frame, which TensorBoard's content security policy forbids.
 */
export function saveFile(contents: Blob, name: string) {
  const link = parent.document.createElement("a");
  link.href = URL.createObjectURL(contents);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
