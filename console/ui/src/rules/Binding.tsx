import { useLayoutEffect, useState } from "preact/hooks";
import type { MachineNames } from "../chart/coverage";
import { ConfirmButton, Dialog, DialogButtons } from "../components/Dialog";
import { Check, Input, preventingDefault, Select } from "../components/fields";
import { t } from "../text/translate";
import { useChange } from "./change";
import { kindText } from "./describe";
import { Review } from "./Review";
import { bindRules, type Wanted } from "./requests";
import type { RuleSet } from "./rule";

interface Props {
  ruleSet: RuleSet;
  wanted: Wanted;
  /** The config centres that the node knows. */
  centres: string[];
  /** A proposal. Without it the user names the config. */
  location?: string;
  nameOf: MachineNames;
  onClose: () => void;
}

/** Binds one kind to a config, and only to the revision of it that the preview showed. */
export function BindDialog({ ruleSet, wanted, centres, location, nameOf, onClose }: Props) {
  const { app, kind } = ruleSet;
  const [chosen, setCentre] = useState<string>();
  const centre = chosen ?? (centres.length === 1 ? centres[0] : undefined) ?? "Nacos";
  const [nacos, setNacos] = useState({ dataId: `${app}-${kind}-rules`, group: "", namespace: "" });
  const [apollo, setApollo] = useState({ env: "", appId: app, cluster: "", namespace: "", key: "" });
  const [create, setCreate] = useState(false);
  const [reviewing, setReviewing] = useState(Boolean(location));
  const config = location ? { location } : centre === "Nacos" ? { nacos } : { apollo };
  const change = useChange({
    ruleSet,
    wanted,
    send: ({ ifVersion, reason, dryRun }, { preview }) =>
      bindRules(ruleSet, { ...config, create, ifVersion, reason, dryRun, ifRevision: preview?.revision }),
  });
  useLayoutEffect(() => void (reviewing && change.review()), [reviewing]);

  /** A field without a default is required. */
  const inputs = <Name extends string>(
    values: Record<Name, string>,
    set: (to: Record<Name, string>) => void,
    all: [Name, string, string?][],
  ) =>
    all.map(([name, label, placeholder]) => (
      <Input
        key={label}
        {...{ label, placeholder }}
        required={!placeholder}
        value={values[name]}
        onChange={(text) => set({ ...values, [name]: text })}
      />
    ));
  const form = (
    <form class="stack" onSubmit={preventingDefault(() => setReviewing(true))}>
      <div class="fields">
        <Select label={t("Config centre")} value={centre} choices={centres.map((name) => [name, name] as const)} onChange={setCentre} />
        {centre === "Nacos"
          ? inputs(nacos, setNacos, [
              ["dataId", "Data ID"],
              ["group", "Group", "DEFAULT_GROUP"],
              ["namespace", t("Namespace ID"), "public"],
            ])
          : inputs(apollo, setApollo, [
              ["env", t("Environment")],
              ["appId", "AppId"],
              ["cluster", t("Apollo cluster"), "default"],
              ["namespace", "Namespace", "application"],
              ["key", "Key"],
            ])}
      </div>
      {wanted.adopted && (
        <Check label={t("If there is no such config, make it from the wanted rules")} checked={create} onChange={setCreate} />
      )}
      <DialogButtons onCancel={onClose}>
        <ConfirmButton label={t("Review")} />
      </DialogButtons>
    </form>
  );
  const onBack = location ? undefined : () => setReviewing(false);
  return (
    <Dialog wide title={`${kindText(kind)}: ${t("Bind to a config")}`} onClose={onClose}>
      <p>
        {t("The config's rules become the wanted ones. From then on each change goes to the config, and an edit there becomes a version.")}
      </p>
      {reviewing ? <Review {...{ change, nameOf, onBack }} step={t("Bind")} onCancel={onClose} onSaved={onClose} /> : form}
    </Dialog>
  );
}
