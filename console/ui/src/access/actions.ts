import type { Schemas } from "../api/client";
import { kindText } from "../rules/describe";
import { labelFor, t } from "../text/translate";

export function actionText(action: string): string {
  return labelFor(action, {
    "rules.adopt": t("Adopted"),
    "rules.change": t("Changed"),
    "rules.rollback": t("Rolled back"),
    "rules.promote": t("Canary promoted"),
    "rules.abort": t("Canary aborted"),
    "rules.hold": t("Canary left to a person"),
    "rules.plan": t("Plan saved"),
    "rules.plan_missed": t("Plan missed"),
    "rules.plan_failed": t("Plan failed"),
    "rules.plan_cancelled": t("Plan cancelled"),
    "rules.plan_undone": t("Plan undone"),
    "rules.keep": t("Kept for good"),
    "rules.expire": t("Expired"),
    "rules.republish": t("Published again"),
    "rules.release": t("Released"),
    "rules.bind": t("Bound to a config"),
    "rules.unbind": t("Unbound from its config"),
    "rules.outside": t("Edited in the config centre"),
    "rules.drift": t("Changed from outside"),
    "rules.push": t("Pushed to machines"),
    "rules.push_failed": t("Push failed"),
    "rules.settings": t("Rule settings changed"),
    "alerts.add": t("Alert added"),
    "alerts.change": t("Alert changed"),
    "alerts.remove": t("Alert removed"),
    "alerts.apply": t("Many alerts or receivers changed"),
    "receivers.add": t("Receiver added"),
    "receivers.change": t("Receiver changed"),
    "receivers.change_secret": t("Receiver's secret changed"),
    "receivers.remove": t("Receiver removed"),
    "receivers.test": t("Receiver tested"),
    "silences.add": t("Silence added"),
    "silences.end": t("Silence ended"),
    "users.add": t("User added"),
    "users.change": t("User changed"),
    "users.password": t("Password changed"),
    "users.reset": t("Password reset"),
    "users.remove": t("User removed"),
    "tokens.add": t("Token made"),
    "tokens.revoke": t("Token revoked"),
    "tokenserver.set": t("Token server set"),
    "tokenserver.assign": t("Token server assigned"),
    "jobs.trigger": t("Job run by hand"),
    "jobs.pause": t("Job paused"),
    "jobs.resume": t("Job resumed"),
    "jobs.drain": t("Worker drained"),
    "jobs.undrain": t("Worker undrained"),
    "machines.remove": t("Machine removed"),
    "metrics.import": t("Log imported"),
    "metrics.import_failed": t("Import failed"),
    "backup.make": t("Backup requested"),
    "logins.oidc": t("Logged in by single sign-on"),
  });
}

export const actorText = (actor: string) => labelFor(actor, { "@muster": "Muster", "@anonymous": t("anonymous") });

/** Such an entry has a plan's name as its subject, and changes no rule by itself. */
export const isOfPlan = (action: string) => action.startsWith("rules.plan");

export function subjectText({ action, subject = "", version, machine }: Schemas["AuditEntry"]): string {
  return [action.startsWith("rules.") && !isOfPlan(action) ? kindText(subject) : subject, version && `v${version}`, machine]
    .filter(Boolean)
    .join(" ");
}
