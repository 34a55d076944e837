import { Account } from "../access/Account";
import { caller, may, mayAnywhere } from "../api/session";
import { Select } from "../components/fields";
import { Tabs } from "../components/Tabs";
import { zoneOffset } from "../text/format";
import { t } from "../text/translate";
import { now } from "../view/clock";
import { href, params, zone } from "../view/location";
import { browserZone, defaultZone, language, theme } from "../view/preferences";
import logo from "./logo.svg";
import { alertsTab, reviewTab, tabTo } from "./Page";

const ZONES = [...new Set([browserZone, "UTC", ...Intl.supportedValuesOf("timeZone")])];

function Sections() {
  const fleet = tabTo(t("Fleet"), [""]);
  const others = [
    alertsTab(),
    tabTo(t("Machines"), ["machines"]),
    reviewTab(),
    tabTo(t("Plans"), ["plans"]),
    may("viewer") && tabTo(t("Cluster"), ["cluster", "shards", "inventory"]),
    tabTo(t("Audit log"), ["audit"]),
    mayAnywhere("admin") && tabTo(t("Access"), may("admin") ? ["users", "tokens"] : ["tokens"]),
  ];
  // Every page of an app belongs to the Fleet tab.
  const tabs = params.value.app
    ? [{ ...fleet, current: true }, ...others.map((tab) => tab && { ...tab, current: false })]
    : [fleet, ...others];
  return <Tabs name={t("Main")} tabs={tabs} />;
}

function Preferences() {
  const chooseZone = (name: string) => {
    defaultZone.set(name);
    zone.value = name;
  };
  const zones = [...new Set([...ZONES, zone.value])].map(
    (name) => [name, name === zone.value && name !== "UTC" ? `${name} (${zoneOffset(now.peek())})` : name] as const,
  );
  return (
    <>
      <Select hideLabel label={t("Time zone")} value={zone.value} choices={zones} onChange={chooseZone} />
      <Select
        hideLabel
        label="Language / 语言"
        value={language.get()}
        choices={[
          ["en", "English"],
          ["zh-CN", "简体中文"],
        ]}
        onChange={language.set}
      />
      <Select
        hideLabel
        label={t("Theme")}
        value={theme.get()}
        choices={[
          ["system", t("Auto theme")],
          ["light", t("Light")],
          ["dark", t("Dark")],
        ]}
        onChange={theme.set}
      />
    </>
  );
}

export function Header() {
  return (
    <header>
      <button type="button" class="skip" onClick={() => document.querySelector("main")?.focus()}>
        {t("Skip to the page")}
      </button>
      <a class="brand" href={href("")}>
        <img src={logo} alt="" width={22} height={22} />
        Muster
      </a>
      {caller.value && <Sections />}
      <div class="row preferences">
        <Preferences />
        <Account />
      </div>
    </header>
  );
}
