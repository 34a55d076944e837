import type { Schemas } from "../api/client";
import { may } from "../api/session";
import { Message } from "../components/Message";
import { Badge, Notice } from "../components/Notice";
import { labelFor, t } from "../text/translate";
import { href } from "../view/location";
import { kindText } from "./describe";

type Proposal = Schemas["RuleProposal"];

const matchText = (match: string) =>
  labelFor(match, {
    same: t("Same as the machines"),
    ambiguous: t("Same, but maybe not read"),
    differs: t("Differs from the machines"),
    unreadable: t("No service can read it"),
  });

/** The configs from which an app's machines may be reading their rules. */
export function Proposals({ app, of, onBind }: { app: string; of: Proposal[]; onBind?: () => void }) {
  if (of.length === 0) return null;
  return (
    <Notice tone="warn" title={t("The machines may get these rules from a config centre")}>
      <p>
        {t("Bind each config that they read. If its kind is adopted without that, Muster competes with the config centre.")}{" "}
        {!may("admin") && t("Only an admin of all apps can bind.")}
      </p>
      {of.map(({ kind, location, match, detail }) => (
        <div key={kind + location}>
          <p class="row">
            <b>{kindText(kind)}</b>
            <code>{location}</code>
            <Badge tone={match === "same" ? "good" : match === "unreadable" ? "bad" : "warn"}>{matchText(match)}</Badge>
            {may("admin") && (
              <a
                class={match === "same" ? "button primary" : "button"}
                href={href("rules", { app, kind, bind: location })}
                onClick={onBind}
              >
                {t("Bind")}
              </a>
            )}
          </p>
          {detail && (
            <p>
              <Message of={detail} />
            </p>
          )}
        </div>
      ))}
    </Notice>
  );
}
