export type { Lock } from "./lock.ts";
export type { RemoteDefinition, RemoteService, RemoteToolOptions } from "./remote.ts";
export { remote } from "./remote.ts";
