import { decode } from "../route.ts";
import { forgetDrafts } from "../store/drafts.ts";

const KEY = "toolpost.key";
/** The browser has the time of its latest sign-out, and each tab the latest that it knows of. */
const SIGNED_OUT = "toolpost.signedOut";

export function storedKey(): string | undefined {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? undefined;
}

/** The key lasts as long as the tab, unless it is to be remembered. */
export function storeKey(key: string, remember: boolean): void {
  sessionStorage.removeItem(KEY);
  (remember ? localStorage : sessionStorage).setItem(KEY, key);
}

export function forgetKey(key: string | undefined): void {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(KEY) === key) storage.removeItem(KEY);
  }
}

/** Takes the key of a `#key=…` link out of the address. */
export function takeLinkedKey(): string | undefined {
  const key = /^#\/?key=(.+)/.exec(location.hash)?.[1];
  if (key) location.replace("#/");
  return key && decode(key);
}

/** Signs out every tab of this browser, also one that is showing another site just now. */
export function announceSignOut(): void {
  localStorage.removeItem(KEY);
  localStorage.setItem(SIGNED_OUT, String(Date.now()));
}

/** Drops what the tab holds from before the latest sign-out, and gives the time of that. */
export function obeySignOut(): string | null {
  const latest = localStorage.getItem(SIGNED_OUT);
  if (latest && latest !== sessionStorage.getItem(SIGNED_OUT)) {
    sessionStorage.removeItem(KEY);
    forgetDrafts();
    sessionStorage.setItem(SIGNED_OUT, latest);
  }
  return latest;
}

/** Where a person can sign in without a key. Empty if nowhere. */
export const issuer = document.body.dataset.issuer ?? "";

/** What stands in for a key while the browser is signed in at the issuer. It is never stored. */
export async function sessionKey(): Promise<string | undefined> {
  if (!issuer) return undefined;
  const { key, error } = await fetch("/oauth/session", { method: "POST" })
    .then((response) => response.json())
    .catch(() => ({ error: { message: "The Worker did not answer." } }));
  if (error) throw new Error(error.message);
  return key;
}

export async function endSession(): Promise<void> {
  if (!issuer) return;
  const response = await fetch("/oauth/session", { method: "DELETE" }).catch(() => undefined);
  if (!response?.ok) throw new Error("You could not be signed out. Reload the page and try again.");
}
