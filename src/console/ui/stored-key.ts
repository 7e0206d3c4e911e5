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

/** Where a person can sign in without a key. Empty if nowhere. */
export const issuer = document.body.dataset.issuer ?? "";

/** What stands in for a key while the browser is signed in at the issuer. It is never stored. */
export async function sessionKey(): Promise<string | undefined> {
  if (!issuer) return undefined;
  const response = await fetch("/oauth/session", { method: "POST" });
  const { key, error } = await response.json();
  if (error) throw new Error(error.message);
  return key;
}

export async function endSession(): Promise<void> {
  if (!issuer) return;
  const { ok } = await fetch("/oauth/session", { method: "DELETE" });
  if (!ok) throw new Error("You could not be signed out. Reload the page and try again.");
}
