import type { Schemas } from "../api/client";
import { Message } from "../components/Message";
import { Notice } from "../components/Notice";
import { t } from "../text/translate";

export function CauseAndFix({ cause, fix }: { cause?: string; fix?: string }) {
  return (
    <>
      {cause && (
        <p>
          <b>{t("Cause:")}</b> <Message of={cause} />
        </p>
      )}
      {fix && (
        <p>
          <b>{t("Fix:")}</b> <Message of={fix} />
        </p>
      )}
    </>
  );
}

export function Blindness({ of }: { of?: Schemas["Blindness"] }) {
  if (!of) return null;
  return (
    <Notice tone="bad" title={t("Alerts are blind")}>
      <p>{t("Muster cannot evaluate them now. No alert fires or recovers, whatever happens.")}</p>
      <CauseAndFix {...of} />
    </Notice>
  );
}
