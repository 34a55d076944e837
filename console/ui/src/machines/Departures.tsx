import { api, body, type Schemas } from "../api/client";
import { type Remote, useRemote } from "../api/remote";
import { Card } from "../components/Card";
import { Loaded } from "../components/Loaded";
import { Badge, Notice } from "../components/Notice";
import { Table } from "../components/Table";
import { dateTime, relative } from "../text/format";
import { labelFor, t } from "../text/translate";
import { now } from "../view/clock";
import { href, secondOf } from "../view/location";

type Departure = Schemas["Departure"];

/** For this long, a machine that has vanished is also named at the top of the page. */
const NOTICE_SECONDS = 3600;
const MAX_NAMED = 3;

export function useDepartures(app: string) {
  return useRemote((signal) => body(api.GET("/departures", { params: { query: { app: app || undefined, shared: true } }, signal })), {
    subject: [app],
    every: 15,
    name: t("the machines that have left"),
  });
}

const nameOf = ({ hostname, machine }: Departure) => hostname || machine;
const linkTo = (of: Departure) => <a href={href("machine", { app: of.app, machine: of.machine })}>{nameOf(of)}</a>;

export const leftText = ({ left }: Departure) => `${dateTime(left)} (${relative(left)})`;

export function VanishedNotice({ among }: { among: Departure[] }) {
  const vanished = among.filter(({ vanished, left }) => vanished && now.value - secondOf(left) < NOTICE_SECONDS);
  if (vanished.length === 0) return null;
  return (
    <Notice tone="warn" title={t("Gone in the last hour, without a replacement")}>
      <ul>
        {vanished.slice(0, MAX_NAMED).map((row) => (
          <li>
            {linkTo(row)} · {row.app} · {relative(row.left)}
          </li>
        ))}
        {vanished.length > MAX_NAMED && <li>{t("Others are listed below.")}</li>}
      </ul>
      <p>{t("That is normal after a scale-down. Otherwise the service has crashed, or has restarted and is idle.")}</p>
    </Notice>
  );
}

function How({ of }: { of: Departure }) {
  const causes = { silent: t("Its heartbeats stopped"), replaced: t("Another app took its address"), withdrawn: t("Withdrawn or removed") };
  return (
    <>
      {labelFor(of.cause, causes)} {of.vanished && <Badge tone="warn">{t("Not replaced")}</Badge>}
    </>
  );
}

export function Departures({ of, withApp }: { of: Remote<Schemas["Departures"]>; withApp: boolean }) {
  const title = t("Left in the last 24 hours");
  const table = ({ machines, total }: Schemas["Departures"]) => (
    <>
      <Table
        name={title}
        rows={machines}
        pageRows={10}
        rowKey={(row) => `${row.app}@${row.machine}`}
        columns={[
          { title: t("Machine"), cell: linkTo, className: "prose" },
          withApp && { title: t("App"), cell: (row) => row.app, className: "minor" },
          { title: t("Address"), cell: (row) => row.machine, className: "minor" },
          { title: t("Left"), cell: leftText, className: "prose" },
          { title: t("Cause"), cell: (row) => <How of={row} />, className: "prose" },
        ]}
      />
      {total > machines.length && <p class="muted">{t("{shown} of {n} are listed.", { shown: machines.length, n: total })}</p>}
    </>
  );
  return (
    <Card title={title}>
      <Loaded of={of}>
        {(list) => (list.total === 0 ? <p class="muted">{t("None, apart from any that came back.")}</p> : table(list))}
      </Loaded>
    </Card>
  );
}
