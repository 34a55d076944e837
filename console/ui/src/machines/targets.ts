import { useMemo } from "preact/hooks";
import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import type { paths } from "../api/schema";
import { hostNames, type MachineNames } from "../chart/coverage";
import { t } from "../text/translate";

export type Target = Schemas["Target"];
export type TargetFilter = Omit<NonNullable<paths["/targets"]["get"]["parameters"]["query"]>, "app" | "shared">;

/** The machines that are announced now. This works while the store is down. */
export function useTargets(app: string, every?: number, filter?: TargetFilter) {
  return useRemote(
    async (signal) => {
      const list = await body(api.GET("/targets", { params: { query: { app: app || undefined, ...filter, shared: true } }, signal }));
      return { ...list, targets: list.targets ?? [], ignored: list.ignored ?? [] };
    },
    { subject: [app], variant: [filter], every, name: t("the list of machines") },
  );
}

/** Each app that has a machine now, with counts in place of its machines. */
export const useTargetApps = (every?: number) =>
  useRemote((signal) => body(api.GET("/targets/apps", { params: { query: { shared: true } }, signal })), {
    subject: [],
    every,
    name: t("the list of machines"),
  });

export const addressOf = ({ ip, port }: Target) => (ip.includes(":") ? `[${ip}]:${port}` : `${ip}:${port}`);
export const nameOfTarget = (target: Target) => target.hostname || addressOf(target);

/** The fetch job is paused, which every machine then reports as its error. */
export const isPaused = (target: Target) => target.errorCode === "paused";

const GATEWAY_TYPES = [1, 11, 12];
export const isGatewayType = (appType: number) => GATEWAY_TYPES.includes(appType);
export const isGateway = (targets: Target[] = []) => targets.some((target) => isGatewayType(target.appType));

/** The kind of rule that limits an app's rate of calls. */
export const flowKind = (targets?: Target[]) => (isGateway(targets) ? "gateway-flow" : "flow");

/** The same machines that the node counts as in trouble. */
export const inTrouble = ({ state, announcing, warnings }: Target) =>
  state === "failing" || state === "catching_up" || !announcing || Boolean(warnings?.length);

export function useMachineNames(targets: Target[] = []): MachineNames {
  const known = JSON.stringify(targets.map((target) => [addressOf(target), target.hostname]));
  return useMemo(() => {
    const names = hostNames(targets.map((target) => ({ address: addressOf(target), hostname: target.hostname })));
    return (address) => names.get(address) || address;
  }, [known]);
}
