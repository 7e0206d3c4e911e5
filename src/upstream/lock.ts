// What the lock of any upstream service has, whether an MCP server or a REST API is behind it.

export const LOCK_VERSION = 1;

/** Where a server is. `{{NAME}}` stands for the variable or secret of that name. */
export interface Address {
  url: string;
  headers?: Record<string, string>;
  /** Added to the query of the URL. */
  query?: Record<string, string>;
}

export interface BaseLock extends Address {
  lockVersion: number;
  /** The patterns given as `--tools`. */
  only?: string[];
}

/** A pattern is a name, or the start of one and `*`. */
export function matches(pattern: string, name: string): boolean {
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}
