import { said } from "../text/messages";

/** Shows an error, a warning or a fix of the node in the reader's language. */
export function Message({ of = "" }: { of?: string }) {
  const text = said(of);
  return <span lang={text === of ? "en" : undefined}>{text}</span>;
}

/** The actions whose reason Muster words. Any other reason may be a user's own text. */
const OWN_REASON = /^(rules\.)?(outside|expire|drift|push_failed|hold|plan_missed|plan_failed)$/;
/** Those whose reason Muster words if it took them itself, as the judge of a canary. */
const JUDGED = /^(rules\.)?(promote|abort)$/;

export function Reason({ of }: { of: { action: string; reason?: string; author?: string; actor?: string } }) {
  const { action, reason } = of;
  return OWN_REASON.test(action) || (JUDGED.test(action) && (of.author ?? of.actor) === "@muster") ? <Message of={reason} /> : reason;
}
