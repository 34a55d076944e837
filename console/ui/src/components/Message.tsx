import { said } from "../text/messages";

/** Shows an error, a warning or a fix of the node in the reader's language. */
export function Message({ of = "" }: { of?: string }) {
  const text = said(of);
  return <span lang={text === of ? "en" : undefined}>{text}</span>;
}

/** The actions whose reason Muster words. Any other reason may be a user's own text. */
const OWN_REASON = /^(rules\.)?(outside|expire|drift|push_failed)$/;

export function Reason({ of: { action, reason } }: { of: { action: string; reason?: string } }) {
  return OWN_REASON.test(action) ? <Message of={reason} /> : reason;
}
