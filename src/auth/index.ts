export type { AuthOptions } from "./auth.ts";
export type { Identify, Identity, Refresh } from "./custom.ts";
export { corsPreflight, guarded } from "./gate.ts";
export type { Caller } from "./grants.ts";
export type { JwtOptions } from "./jwt.ts";
export { oauthRoutes } from "./oauth/routes.ts";
