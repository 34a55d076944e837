import { useMemo } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { hostNames, type MachineNames } from "../chart/coverage";
import { t } from "../text/translate";

export type Target = Schemas["Target"];

/** The machines that are announced now. This works while the store is down. */
export function useTargets(app: string, every?: number) {
  return useRemote(
    async (signal) => {
      const list = await body(api.GET("/targets", { params: { query: { app: app || undefined } }, signal }));
      return { ...list, targets: list.targets ?? [], ignored: list.ignored ?? [] };
    },
    { subject: [app], every, name: t("the list of machines") },
  );
}

export const addressOf = ({ ip, port }: Target) => (ip.includes(":") ? `[${ip}]:${port}` : `${ip}:${port}`);
export const nameOfTarget = (target: Target) => target.hostname || addressOf(target);

/** The fetch job is paused, which every machine then reports as its error. */
export const isPaused = (target: Target) => target.errorCode === "paused";

const GATEWAY_TYPES = [1, 11, 12];
export const isGateway = (targets: Target[] = []) => targets.some((target) => GATEWAY_TYPES.includes(target.appType));

/** The kind of rule that limits an app's rate of calls. */
export const flowKind = (targets?: Target[]) => (isGateway(targets) ? "gateway-flow" : "flow");

/** How unhealthy a machine is: 0 if it is healthy, 1 for a warning, and more if it is silent or failing. */
export function severity(target: Target): number {
  return (
    4 * Number(target.state === "failing") +
    2 * Number(!target.announcing) +
    Number(target.state === "catching_up" || Boolean(target.warnings?.length))
  );
}

export function useMachineNames(targets: Target[] = []): MachineNames {
  const known = JSON.stringify(targets.map((target) => [addressOf(target), target.hostname]));
  return useMemo(() => {
    const names = hostNames(targets.map((target) => ({ address: addressOf(target), hostname: target.hostname })));
    return (address) => names.get(address) || address;
  }, [known]);
}
