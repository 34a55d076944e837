import { useLayoutEffect } from "preact/hooks";
import { t } from "../text/translate";
import { leaveGuard } from "./location";

export const mayDiscard = () => confirm(t("Throw away what you have typed?"));

/** Asks before the browser leaves the page, or goes back or forward in it. */
export function useLeaveWarning(unsaved: boolean) {
  useLayoutEffect(() => {
    if (!unsaved) return;
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    leaveGuard.value = mayDiscard;
    return () => {
      removeEventListener("beforeunload", warn);
      leaveGuard.value = undefined;
    };
  }, [unsaved]);
}
