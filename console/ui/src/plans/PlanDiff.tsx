import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { useMachineNames, useTargets } from "../machines/targets";
import { Diff } from "../rules/Diff";
import { Preview } from "../rules/Preview";
import type { Kind } from "../rules/rule";
import { t } from "../text/translate";
import { partText } from "./plan";
import type { Part } from "./requests";

/** What a part was to do, where the node has no diff of it. */
function Intent({ of: { kind, set, unset } }: { of: Part }) {
  const changes = [...(set ?? []).map((after) => ({ after })), ...(unset ?? []).map((before) => ({ before }))];
  return (
    <div class="group">
      <h4>{t("What was planned")}</h4>
      <Diff kind={kind as Kind} changes={changes} unknownBefore />
    </div>
  );
}

/** The one diff of a plan. `undoing` is for the answer to an undo, whose causes no status shows. */
export function PlanDiff({ parts, undoing }: { parts: Part[]; undoing?: boolean }) {
  const nameOf = useMachineNames(useTargets("", Infinity).data?.targets);
  const content = (part: Part) => {
    const { kind, groups, warnings, reaches, remarks } = part;
    // What a start did comes as one group of all machines, even if only a canary has got it.
    if (part.status) return <Diff kind={kind as Kind} changes={groups?.flatMap(({ changes }) => changes) ?? []} />;
    if (groups?.length) return <Preview kind={kind as Kind} of={{ groups, warnings, reaches, remarks }} nameOf={nameOf} />;
    return undoing ? <p class="muted">{t("No rule changes.")}</p> : <Intent of={part} />;
  };
  return (
    <>
      {parts.map((part) => (
        <div class="stack part">
          <h3>{partText(part)}</h3>
          {undoing && part.cause && (
            <Notice tone="warn">
              <Message of={part.cause} />
            </Notice>
          )}
          {content(part)}
        </div>
      ))}
    </>
  );
}
