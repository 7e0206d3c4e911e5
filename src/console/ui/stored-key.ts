import { decode } from "./route.ts";

const ITEM = "toolpost.key";

export function storedKey(): string | undefined {
  return sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM) ?? undefined;
}

/** The key lasts as long as the tab, unless it is to be remembered. */
export function storeKey(key: string, remember = false): void {
  (remember ? localStorage : sessionStorage).setItem(ITEM, key);
}

export function forgetKey(): void {
  sessionStorage.removeItem(ITEM);
  localStorage.removeItem(ITEM);
}

/** Moves the key of a `#key=…` link from the address to storage. Says whether there was one. */
export function adoptLinkedKey(): boolean {
  const key = /^#\/?key=(.+)/.exec(location.hash)?.[1];
  if (!key) return false;
  history.replaceState(null, "", "#/");
  storeKey(decode(key));
  return true;
}
