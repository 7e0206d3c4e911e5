// What the catalog and the pipeline know of a connection. `upstream/connections/` has the rest.

import type { Awaitable } from "../util/time.ts";
import type { BaseContext, ToolContext } from "./context.ts";

interface Common {
  /** Shown to the person who connects, such as where to get a token. */
  description?: string;
  /** One credential for every caller, which only an operator may set. */
  shared?: boolean;
}

interface OAuthClient extends Common {
  clientSecret?: string;
  /** How the secret is sent. By default as the issuer's metadata says, and else `basic`. */
  clientAuth?: "basic" | "post";
  scopes?: readonly string[];
  /** Added to the authorization request, such as `{ access_type: "offline" }`. */
  params?: Record<string, string>;
}

export interface OAuthOptions extends OAuthClient {
  type: "oauth";
  clientId: string;
  /** Its endpoints are discovered, unless `authorizeUrl` and `tokenUrl` are given. */
  issuer?: string;
  authorizeUrl?: string;
  tokenUrl?: string;
  revokeUrl?: string;
}

/** An MCP server names its own issuer. Without a `clientId`, the Worker registers there itself. */
export interface McpOAuthOptions extends OAuthClient {
  type: "mcp";
  url: string;
  clientId?: string;
  /** Whose client that is. Its secret is sent to no other issuer that the server may name. */
  issuer?: string;
}

/** In any text, `{{NAME}}` stands for the variable or secret of that name. */
export type ConnectionOptions = (Common & { type: "token" }) | OAuthOptions | McpOAuthOptions;

/** Who wants a token, and for what. A tool's `Invocation` is one. */
export interface Borrower {
  ctx: Pick<BaseContext, "env" | "caller"> & Partial<Pick<ToolContext, "callId" | "tool">>;
  /** Whether the call is in a log, where it can wait. */
  isLogged?: boolean;
  /** Where the HTTP API is, if that is known. The connect page has the same origin. */
  apiUrl?(): string | undefined;
  /** The token is added to these, so that no output, error or log line repeats it. */
  secrets: string[];
}

export interface Connection {
  readonly name: string;
  readonly options: ConnectionOptions;
  /** Throws `InputNeeded` unless the caller is connected. */
  demand(borrower: Borrower): Promise<undefined>;
  /** Runs `code` with the caller's token, and again with a new one if it throws `TokenRefused`. */
  lend<T>(borrower: Borrower, code: (token: string) => Awaitable<T>): Promise<T>;
}
