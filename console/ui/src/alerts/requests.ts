import { api, body, type Schemas } from "../api/client";
import { useRemote } from "../api/remote";
import { t } from "../text/translate";

/** The alerts, receivers and silences of one app, or of all. */
export const useAlertList = (app: string) =>
  useRemote((signal) => body(api.GET("/alerts", { params: { query: { app: app || undefined } }, signal })), {
    subject: [app],
    name: t("the alerts and receivers"),
  });

/** What is firing now. This works while the store is down. */
export const useFiring = (app: string) =>
  useRemote((signal) => body(api.GET("/alerts/incidents", { params: { query: { app: app || undefined, open: true } }, signal })), {
    subject: [app],
    name: t("what is firing"),
  });

export const changeAlerts = (change: Schemas["AlertChange"]) => body(api.PUT("/alerts", { body: change }));
