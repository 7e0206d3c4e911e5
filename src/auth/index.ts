export type { Caller } from "./grants.ts";
