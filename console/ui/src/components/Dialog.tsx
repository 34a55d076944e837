import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../api/remote";
import { t } from "../text/translate";
import { Input, preventingDefault } from "./fields";
import { ProblemNotice } from "./Loaded";

interface DialogProps {
  title: string;
  wide?: boolean;
  /** Without it, the dialog cannot be dismissed. */
  onClose?: () => void;
  children: ComponentChildren;
}

/** A modal dialog that is open for as long as it is rendered. */
export function Dialog({ title, wide, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  // A second Escape closes a dialog even if its cancel event is prevented.
  const reopen = () => dialog.current?.isConnected && dialog.current.showModal();
  return (
    <dialog
      ref={dialog}
      class={wide ? "wide" : undefined}
      aria-labelledby={id}
      onCancel={preventingDefault(() => onClose?.())}
      onClose={reopen}
    >
      <div class="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

export function DialogButtons({ onCancel, children }: { onCancel: () => void; children: ComponentChildren }) {
  return (
    <div class="row buttons">
      <button type="button" onClick={onCancel}>
        {t("Cancel")}
      </button>
      {children}
    </div>
  );
}

export function ReasonInput(props: { autoFocus?: boolean; value: string; onChange: (reason: string) => void }) {
  return <Input label={t("Reason")} hint={t("Goes into the audit log.")} maxLength={2000} {...props} />;
}

/** Submits a form. It ignores the second half of a double click, which could confirm what appeared after the first. */
export function ConfirmButton({ label, danger, disabled }: { label: string; danger?: boolean; disabled?: boolean }) {
  return (
    <button
      type="submit"
      class={danger ? "danger" : "primary"}
      disabled={disabled}
      onClick={(event) => event.detail > 1 && event.preventDefault()}
    >
      {label}
    </button>
  );
}

interface ChangeProps {
  /** Names the dialog and the button that makes the change. */
  title: string;
  change: (reason: string) => Promise<unknown>;
  danger?: boolean;
  withoutReason?: boolean;
  wide?: boolean;
  /** There is nothing to confirm yet. */
  disabled?: boolean;
  children?: ComponentChildren;
}

/** A form that makes one change. If that fails it stays open, with all that was typed. */
export function ChangeDialog({
  title,
  change,
  danger,
  withoutReason,
  wide,
  disabled,
  onClose,
  children,
}: ChangeProps & { onClose: () => void }) {
  const [reason, setReason] = useState("");
  const action = useAction();
  return (
    <Dialog title={title} wide={wide} onClose={onClose}>
      <form class="stack" onSubmit={preventingDefault(async () => (await action.run(() => change(reason))) && onClose())}>
        {children}
        {!withoutReason && <ReasonInput value={reason} onChange={setReason} />}
        <ProblemNotice problem={action.problem} />
        <DialogButtons onCancel={onClose}>
          <ConfirmButton label={title} danger={danger} disabled={disabled || action.busy} />
        </DialogButtons>
      </form>
    </Dialog>
  );
}

/** A button that opens a dialog. */
export function DialogOpener({
  label,
  primary,
  children,
}: {
  label: string;
  primary?: boolean;
  children: (close: () => void) => ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={primary ? "primary" : undefined} onClick={() => setOpen(true)}>
        {label}
      </button>
      {open && children(() => setOpen(false))}
    </>
  );
}

/** A button that asks before it makes a change. */
export function ChangeButton({ label, ...change }: ChangeProps & { label?: string }) {
  return <DialogOpener label={label ?? change.title}>{(close) => <ChangeDialog {...change} onClose={close} />}</DialogOpener>;
}
