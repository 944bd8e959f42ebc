import "./app/theme.css";
import "./ui/text.css";
import "./ui/controls.css";
import { QueryClientProvider } from "@tanstack/preact-query";
import { render as mount } from "preact";
import { queryClient } from "./api/queries";
import { pauseWhileHidden } from "./api/scans";
import { App } from "./app/App";
import { reload } from "./catalog/useCatalog";
import { copyHostFonts, followTheme, loadStyles, onReload } from "./host/host";
import { followLocation } from "./state/location";
import { Boundary } from "./ui/Boundary";

/** TensorBoard calls this once, in an empty page of the tab's own. */
export async function render() {
  document.documentElement.lang = "en";
  document.title = "Checkpoints";
  followTheme();
  copyHostFonts();
  followLocation();
  onReload(reload);
  pauseWhileHidden();
  await loadStyles();
  mount(
    <QueryClientProvider client={queryClient}>
      <Boundary>
        <App />
      </Boundary>
    </QueryClientProvider>,
    document.body.appendChild(document.createElement("div")),
  );
}
