// Shared by the Worker, the client and the CLI, so it imports nothing.

export const DEFAULT_BASE_PATH = "/agents/api/v1";

/** Where the console and `/health` are in a Worker that has routes of its own. */
export const SHARED_HOME = "/toolpost";

/** One slash before each segment and none at the end. The root is empty. */
export function normalizePath(path: string): string {
  return `/${path}/`.replace(/\/+/g, "/").slice(0, -1);
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** HTTPS, or HTTP that stays on the machine. */
export function isSecure(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url));
}

/** A stray `%`, as in a URI that was typed by hand, stays as it is. */
export function percentDecoded(value: string): string {
  try {
    return decodeURIComponent(value);
  } catch {
    return value;
  }
}
