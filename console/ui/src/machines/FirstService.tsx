import { may } from "../api/session";
import { Copyable } from "../components/Copyable";
import { Empty } from "../components/Notice";
import { t } from "../text/translate";

/** Whether an app's name is safe to put in a shell command without quotes. */
const isPlain = (name: string) => /^[\p{L}\p{N}._-]+$/u.test(name);

/** The values are quoted, since YAML would take a name such as 010 for a number, and an IPv6 address for a list. */
const applicationYml = (name: string, server: string) => `spring:
  application:
    name: "${name}"
  cloud:
    sentinel:
      eager: true
      transport:
        dashboard: "${server}"`;

/** Shows the options that point a service at this node. Heartbeats are taken at the root, whatever the base path. */
export function FirstService({ app }: { app: string }) {
  if (!may("viewer", app) && !app) {
    return <Empty title={t("None of the apps that you may see has a machine. Ask an admin for a role.")} />;
  }
  const server =
    location.protocol === "https:" ? `https://${location.hostname}:${location.port || 443}` : `${location.hostname}:${location.port || 80}`;
  const name = isPlain(app) ? app : "my-service";
  return (
    <Empty title={t("No service announces itself yet")}>
      <p>{t("Add this to the java command of a service that has a Sentinel transport:")}</p>
      <Copyable text={`-Dproject.name=${name} -Dcsp.sentinel.dashboard.server=${server}`} />
      <p>{t("Then send it a request, since Sentinel starts with the first call. It appears here within seconds.")}</p>
      <p>{t("With Spring Cloud Alibaba, put this in application.yml instead. It then needs no request:")}</p>
      <Copyable text={applicationYml(name, server)} />
    </Empty>
  );
}
