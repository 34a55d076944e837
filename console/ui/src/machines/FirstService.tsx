import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { may } from "../api/session";
import { Copyable } from "../components/Copyable";
import { Loaded } from "../components/Loaded";
import { Empty, Notice } from "../components/Notice";
import { t } from "../text/translate";
import { connectionLines, SPRING_DEPENDENCY, TRANSPORT_DEPENDENCY } from "./connection";

/** Says when the address in the browser is none that a service can use. */
function addressAdvice(host: string, { loopback }: Schemas["Connection"]): string | undefined {
  if (host.startsWith("[")) return t("Sentinel cannot read an IPv6 address. Open this page by a host name, and copy the lines from there.");
  if (loopback || !(host === "localhost" || host.startsWith("127."))) return undefined;
  return t("Only your own computer reaches Muster at {host}. For a service elsewhere, put in an address that it reaches.", { host });
}

function Steps({ app, connection }: { app: string; connection: Schemas["Connection"] }) {
  const { flags, yaml, tokenFlag } = connectionLines(new URL(location.href), app, connection);
  const advice = addressAdvice(location.hostname, connection);
  return (
    <Empty title={t("No service announces itself now")}>
      {advice && <Notice tone="warn" title={advice} />}
      <p>{t("Give the service a Sentinel transport, in the version of its sentinel-core:")}</p>
      <Copyable text={TRANSPORT_DEPENDENCY} />
      <p>{t("Add this to its java command, before -jar:")}</p>
      <Copyable text={flags} />
      <p>{t("Then send it a request, since Sentinel starts with the first call. It appears here within seconds.")}</p>
      <p>{t("With Spring Cloud Alibaba, use its starter and this application.yml instead. It then needs no request:")}</p>
      <Copyable text={SPRING_DEPENDENCY} />
      <Copyable text={yaml} />
      {tokenFlag && (
        <>
          <p>{t("Spring has no property for the heartbeat token, so add this to the java command. Keep it secret:")}</p>
          <Copyable text={tokenFlag} />
        </>
      )}
      {connection.hasToken && !tokenFlag && (
        <p>{t("These lines lack the node's heartbeat token, which a service behind NAT or a proxy needs to get rules. Ask an admin.")}</p>
      )}
      {!connection.loopback && (
        <p>{t("If Muster cannot reach the address that the service announces, name another with -Dcsp.sentinel.heartbeat.client.ip.")}</p>
      )}
    </Empty>
  );
}

/** Shows how to point a service at this node. */
export function FirstService({ app }: { app: string }) {
  const connection = useRemote((signal) => body(api.GET("/connection", { signal })), { subject: [], every: Infinity });
  if (!may("viewer", app) && !app) {
    return <Empty title={t("None of the apps that you may see has a machine. Ask an admin for a role.")} />;
  }
  return <Loaded of={connection}>{(loaded) => <Steps app={app} connection={loaded} />}</Loaded>;
}
