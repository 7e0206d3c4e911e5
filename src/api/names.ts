import { sha256 } from "../util/hash.ts";
import { ApiError } from "./errors.ts";
import { ID_SCHEMA } from "./requests.ts";

const MAX_ALIAS = 64;

/** The built-in MCP tool that reads a call's outcome. */
export const CALLS_GET = "calls_get";

/** The page at which a caller connects an account is below this. */
export const CONNECT_PATH = "/oauth/connect";

/** What a model is shown in place of many tools. Any other tool's alias has a `_`, so none can clash. */
export const SEARCH_TOOLS = "searchTools";
export const CALL_TOOL = "callTool";

/** Services and agents are named in URLs and grants, and a dot ends a service's name. */
export const GROUP_NAME = /^[A-Za-z][\w-]{0,63}$/;
export const GROUP_NAME_RULE = "a letter, then up to 63 letters, digits, _ or -";

/** What MCP allows in a tool's name, so that any remote tool can keep its own. */
export const TOOL_NAME = /^[\w.-]{1,128}$/;
export const TOOL_NAME_RULE = "a name is 1 to 128 letters, digits, _, - or dots";

/** A tool's name toward MCP clients and models, which take no dots and at most 64 characters. */
export function aliasOf(name: string): string {
  const alias = name.replaceAll(".", "_");
  if (alias.length <= MAX_ALIAS) return alias;
  return `${alias.slice(0, MAX_ALIAS - 9)}_${sha256(name).slice(0, 8)}`;
}

/** Checks an ID that a caller chose. Any text will do, if a URL can carry it. */
export function checkId(field: string, id: unknown): string {
  const fits =
    typeof id === "string" &&
    id.length > 0 &&
    id.length <= ID_SCHEMA.maxLength &&
    id.isWellFormed() &&
    !/\p{Cc}|^\.\.?$/u.test(id);
  if (fits) return id;
  throw new ApiError(
    "invalid_request",
    `${field} must be text of 1 to ${ID_SCHEMA.maxLength} characters with no control characters, and not "." or "..".`,
  );
}

/** An MCP route's path as OAuth names it: `/mcp` or `/mcp/{service}`. Nothing for any other path. */
export function resourcePath(pathname: string): string | undefined {
  const [, mcp, service, ...rest] = pathname.replace(/\/$/, "").split("/");
  if (mcp !== "mcp" || rest.length > 0) return undefined;
  if (service === undefined) return "/mcp";
  return GROUP_NAME.test(service) ? `/mcp/${service}` : undefined;
}
