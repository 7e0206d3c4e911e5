import type { ComponentType } from "preact";
import { may } from "../../auth/grants.ts";
import type { Me } from "../../client/index.ts";
import type { Route } from "./route.ts";

interface View {
  title: string;
  /** Whether the caller's grants give a use for it. */
  isFor(me: Me): boolean;
  /** Each is a file of its own, with the libraries that only it needs. */
  load(): Promise<{ View: ComponentType<Route> }>;
}

function mayAny(me: Me, ...verbs: ("call" | "run" | "approve")[]): boolean {
  return verbs.some(
    (verb) => may(me, `${verb}:`) || me.grants.some((grant) => grant.startsWith(`${verb}:`)),
  );
}

export const VIEWS = {
  tools: {
    title: "Tools",
    isFor: (me) => mayAny(me, "call"),
    load: () => import("./tools/tools-view.tsx"),
  },
  chat: {
    title: "Chat",
    isFor: (me) => mayAny(me, "run"),
    load: () => import("./chat/chat-view.tsx"),
  },
  sessions: {
    title: "Sessions",
    isFor: (me) => mayAny(me, "call", "run") || may(me, "audit"),
    load: () => import("./sessions/sessions-view.tsx"),
  },
  inbox: { title: "Inbox", isFor: () => true, load: () => import("./calls/inbox-view.tsx") },
  history: {
    title: "History",
    isFor: (me) => mayAny(me, "call", "run", "approve") || may(me, "audit"),
    load: () => import("./reports/history-view.tsx"),
  },
  usage: {
    title: "Usage",
    isFor: (me) => mayAny(me, "run") || may(me, "audit"),
    load: () => import("./reports/usage-view.tsx"),
  },
  connections: {
    title: "Connections",
    isFor: (me) => mayAny(me, "call", "run"),
    load: () => import("./access/connections-view.tsx"),
  },
  keys: {
    title: "Keys",
    isFor: (me) => may(me, "*"),
    load: () => import("./access/keys-view.tsx"),
  },
} satisfies Record<string, View>;

export type ViewName = keyof typeof VIEWS;
