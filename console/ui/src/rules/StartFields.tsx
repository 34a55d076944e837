import { useState } from "preact/hooks";
import { Input, Select } from "../components/fields";
import { localInput, parseLocal, relative, zoneOffset } from "../text/format";
import { t } from "../text/translate";
import { serverNow } from "../view/clock";
import { iso, zone } from "../view/location";

/** A time in the chosen zone. While it is half typed it reports nothing, and its form cannot be sent. */
export function StartTime({ at, onChange }: { at: number; onChange: (at: number) => void }) {
  const [text, setText] = useState(localInput(at).replace(/:00$/, ""));
  const type = (typed: string) => {
    setText(typed);
    if (typed && Number.isFinite(parseLocal(typed))) onChange(parseLocal(typed));
  };
  const where = zone.value === "UTC" ? "UTC" : `${zone.value} (${zoneOffset(at)})`;
  return (
    <Input
      required
      type="datetime-local"
      step={Math.floor(at) % 60 ? 1 : 60}
      label={t("Start time")}
      hint={text ? `${where}${t(", ")}${relative(iso(at))}` : where}
      value={text}
      onChange={type}
    />
  );
}

/** Chooses between now, which is undefined, and a later start. */
export function StartFields({ at, hint, onChange }: { at?: number; hint?: string; onChange: (at?: number) => void }) {
  const inAnHour = () => 60 * Math.floor(serverNow() / 60) + 3600;
  return (
    <>
      <Select
        label={t("Start")}
        hint={at === undefined ? undefined : hint}
        value={at === undefined ? "now" : "later"}
        choices={[
          ["now", t("Now")],
          ["later", t("At a set time")],
        ]}
        onChange={(start) => onChange(start === "now" ? undefined : inAnHour())}
      />
      {at !== undefined && <StartTime at={at} onChange={onChange} />}
    </>
  );
}
