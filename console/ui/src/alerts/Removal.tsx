import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { ChangeDialog, DialogOpener } from "../components/Dialog";
import { t } from "../text/translate";
import { changeAlerts } from "./requests";

interface Props {
  of: "alert" | "receiver";
  name: string;
  tag: string;
  children: ComponentChildren;
}

function RemovalDialog({ of, name, tag, onClose, children }: Props & { onClose: () => void }) {
  // The list goes on reloading behind the dialog, and what changes there has not been seen.
  const [seen] = useState({ [name]: tag });
  const change = of === "alert" ? { removeAlerts: [name], ifAlerts: seen } : { removeReceivers: [name], ifReceivers: seen };
  return (
    <ChangeDialog danger title={t("Remove {name}", { name })} change={(reason) => changeAlerts({ ...change, reason })} onClose={onClose}>
      {children}
    </ChangeDialog>
  );
}

/** A button that removes an alert or a receiver, unless someone else has changed it meanwhile. */
export function Removal(props: Props) {
  return <DialogOpener label={t("Remove")}>{(close) => <RemovalDialog {...props} onClose={close} />}</DialogOpener>;
}
