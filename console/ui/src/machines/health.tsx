import { causeText } from "../chart/coverage";
import { Message } from "../components/Message";
import { Badge, Notice } from "../components/Notice";
import { amount, duration, relative } from "../text/format";
import { labelFor, t } from "../text/translate";
import { isPaused, type Target } from "./targets";

export function Heartbeat({ of }: { of: Target }) {
  if (!of.announcing) return <Badge tone="bad">{t("Silent")}</Badge>;
  return <Badge tone="good">{of.lastHeartbeat ? relative(of.lastHeartbeat) : t("Announced")}</Badge>;
}

export function Pull({ of }: { of: Target }) {
  if (isPaused(of)) return <Badge tone="bad">{t("Paused")}</Badge>;
  if (of.state === "failing") return <Badge tone="bad">{t("Failing")}</Badge>;
  if (of.state === "catching_up") return <Badge tone="warn">{t("Catching up")}</Badge>;
  if (of.state === "starting") return <Badge tone="info">{t("Starting")}</Badge>;
  return <Badge tone="good">{t("OK")}</Badge>;
}

export const lagText = ({ lagSeconds, lagUnknown }: Target) => (lagUnknown ? t("Unknown") : duration(lagSeconds));
export const skewText = ({ skewSeconds }: Target) =>
  t("{n} s", { n: `${skewSeconds < 0 ? "−" : skewSeconds > 0 ? "+" : ""}${amount(Math.abs(skewSeconds))}` });

function meaning(code: string): string {
  return labelFor(code, {
    unreachable: t("Nothing listens at the dialled address"),
    same_destination: t("Another machine is dialled at the same address"),
    forbidden: t("No worker may dial this address"),
    timeout: t("The command port answers too late"),
    hung_up: t("The command port hangs up"),
    cut_short: t("The command port's answer is cut short"),
    not_sentinel: t("Something other than Sentinel answers"),
    token: t("The service wants another command token"),
    broken_log: t("The service cannot read its own log"),
    too_large: t("A reply is too large"),
    busy: t("Too many large replies at once"),
    unconfirmed: t("The reply does not continue the log"),
    skew: t("The machine's clock is off"),
    store: t("Muster cannot write to its store"),
    dictionary: t("Muster cannot get ids for new names"),
    starting: t("The machine's arrival is not recorded yet"),
    paused: t("Collection is paused"),
    no_worker: t("No worker takes machines"),
    worker_silent: t("Its worker does not answer"),
    failed: t("The command port answers with an error"),
    shared_log: t("Two processes write one log, so some calls cannot be read"),
    no_metric_log: t("The service has calls, but writes no metric log"),
    charset: t("Names arrive garbled"),
    overflow: t("The app has too many resource names"),
  });
}

function Finding({ tone, code, message, fix }: { tone: "bad" | "warn"; code: string; message: string; fix: string }) {
  const known = meaning(code) !== code;
  return (
    <Notice quiet tone={tone} title={known ? meaning(code) : t("Incomplete: {reason}", { reason: causeText(code) })}>
      <p>
        <Message of={message} />
      </p>
      <p>
        <b>{t("Fix:")}</b> <Message of={fix} />
      </p>
    </Notice>
  );
}

/** What is wrong with a machine, and the fix. */
export function Diagnosis({ of }: { of: Target }) {
  return (
    <div class="stack">
      {of.error && <Finding tone="bad" code={of.errorCode} message={of.error} fix={of.fix} />}
      {!of.announcing && (
        <Notice tone="warn" title={t("Its heartbeats have stopped")}>
          <p>{t("Check that the service runs, and can reach Muster. Its log is still read until it is removed.")}</p>
        </Notice>
      )}
      {of.state === "catching_up" && <Notice tone="info" title={t("Its older seconds are being read. Nothing needs doing.")} />}
      {of.warnings?.map((warning) => (
        <Finding tone="warn" {...warning} />
      ))}
    </div>
  );
}
