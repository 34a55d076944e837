import type { Schemas } from "../api/client";

/** Whether a text needs no quotes in a shell command. */
const isPlain = (text: string) => /^[\p{L}\p{N}._/-]+$/u.test(text);

const dependency = (group: string, artifact: string, version?: string) =>
  ["<dependency>", `  <groupId>${group}</groupId>`, `  <artifactId>${artifact}</artifactId>`]
    .concat(version ? `  <version>${version}</version>` : [], "</dependency>")
    .join("\n");

export const TRANSPORT_DEPENDENCY = dependency("com.alibaba.csp", "sentinel-transport-simple-http", "1.8.9");
/** Its version must fit Spring Boot's, so it is left to the BOM of Spring Cloud Alibaba. */
export const SPRING_DEPENDENCY = dependency("com.alibaba.cloud", "spring-cloud-starter-alibaba-sentinel");

/** The settings that point a service at the node whose page is at `page`. Heartbeats are taken at the root, whatever the base path. */
export function connectionLines(page: URL, app: string, { loopback, heartbeatPath }: Schemas["Connection"]) {
  const name = isPlain(app) ? app : "my-service";
  const server = page.protocol === "https:" ? `https://${page.hostname}:${page.port || 443}` : `${page.hostname}:${page.port || 80}`;
  // A token may hold $ or &, but no quote.
  const tokenFlag = heartbeatPath && `-Dcsp.sentinel.heartbeat.api.path=${isPlain(heartbeatPath) ? heartbeatPath : `'${heartbeatPath}'`}`;
  const flags = [
    `-Dproject.name=${name}`,
    `-Dcsp.sentinel.dashboard.server=${server}`,
    loopback && "-Dcsp.sentinel.heartbeat.client.ip=127.0.0.1",
    tokenFlag,
  ];
  // The values are quoted, since YAML would take a name such as 010 for a number.
  const yaml = [
    "spring:",
    "  application:",
    `    name: "${name}"`,
    "  cloud:",
    "    sentinel:",
    "      eager: true",
    "      transport:",
    `        dashboard: "${server}"`,
    loopback && '        client-ip: "127.0.0.1"',
  ];
  return { flags: flags.filter(Boolean).join(" "), yaml: yaml.filter(Boolean).join("\n"), tokenFlag };
}
