import { CALLERS } from "./callers.ts";
import { CALLS } from "./calls.ts";
import { CATALOG } from "./catalog.ts";
import { CHATS } from "./chats.ts";
import { CONVERSATIONS } from "./conversations.ts";
import type { Items } from "./item.ts";
import { RECORDS } from "./records.ts";
import { WAITING } from "./waiting.ts";

export const ITEMS: Items = {
  ...CALLS,
  ...WAITING,
  ...CONVERSATIONS,
  ...CHATS,
  ...CALLERS,
  ...RECORDS,
  ...CATALOG,
};
