// A plan holds rules, so it is parsed without rounding any number.
import { api, exactBody, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { asText } from "../rules/requests";
import { t } from "../text/translate";

export type Plan = Schemas["Plan"];
export type Part = Schemas["PlanPart"];

/** The plans that change an app, or all. */
export const usePlans = (app?: string) =>
  useRemote(async (signal) => (await exactBody<Schemas["PlanList"]>(api.GET("/rules/plans", asText({ app }, signal)))).plans, {
    subject: [app],
    name: t("the plans"),
  });

export const loadPlan = (name: string, signal: AbortSignal) => exactBody<Plan>(api.GET("/rules/plan", asText({ name }, signal)));

export const savePlan = (body: Schemas["PlanProposal"]) => exactBody<Plan>(api.PUT("/rules/plan", { body, parseAs: "text" }));

export const movePlan = (name: string, body: Schemas["PlanMove"]) => api.POST("/rules/plan/move", { ...asText({ name }), body });

export const undoPlan = (name: string, body: Schemas["PlanUndo"], signal?: AbortSignal) =>
  exactBody<Plan>(api.POST("/rules/plan/undo", { ...asText({ name }, signal), body }));
