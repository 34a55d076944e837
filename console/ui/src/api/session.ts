import { signal } from "@preact/signals";
import type { Schemas } from "./client";

export type Role = Schemas["Grant"]["role"];

export const ROLES: Role[] = ["viewer", "editor", "admin"];

/** The logged-in user. It is kept when the login ends, so that the page and its forms stay on screen. */
export const caller = signal<Schemas["Caller"] | undefined>(undefined);

const grants = (role: Role) => (caller.value?.roles ?? []).filter((grant) => ROLES.indexOf(grant.role) >= ROLES.indexOf(role));

/** Whether the user has at least this role on the app. Without an app, the role must be on all apps. */
export const may = (role: Role, app?: string) => grants(role).some((grant) => !grant.app || grant.app === app);

export const mayAnywhere = (role: Role) => grants(role).length > 0;

/** The single apps on which the user has at least this role. */
export const appsWith = (role: Role) => [...new Set(grants(role).flatMap(({ app }) => app || []))];
