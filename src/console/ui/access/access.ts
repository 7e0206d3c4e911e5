// Who is signed in, in this page.

import { effect, signal } from "@preact/signals";
import { isOperator } from "../../../auth/grants.ts";
import { createClient } from "../../../client/index.ts";
import { type Access, basePath } from "../context.ts";
import { linkWith, route } from "../route.ts";
import { forgetDrafts } from "../store/drafts.ts";
import { codeOf, inPlainWords } from "../store/failures.ts";
import { store } from "../store/reads.ts";
import { fetchUnlessSilent } from "../store/streams.ts";
import {
  announceSignOut,
  endSession,
  forgetKey,
  obeySignOut,
  sessionKey,
  storedKey,
  storeKey,
  takeLinkedKey,
} from "./stored-key.ts";

/** Nothing while that is being found out. `error` says why nobody is, or why a link did not work. */
export const signedIn = signal<{ access?: Access; error?: unknown }>();

function show(state: typeof signedIn.value): void {
  store.clear();
  if (state?.access) forgetDrafts({ except: state.access.me.id });
  signedIn.value = state;
}

/** Rejects unless the Worker accepts the key. Without one, it tries the sign-in at the issuer. */
async function connect(given: string | undefined): Promise<Access> {
  const key = given ?? (await sessionKey());
  const client = createClient({
    url: location.origin,
    basePath,
    key,
    retries: 1,
    async fetch(url, init) {
      const response = await fetchUnlessSilent(url, init);
      if (response.status !== 401) return response;
      forgetKey(given);
      const why = given ? "The Worker no longer accepts this key." : "Your sign-in has ended.";
      if (signedIn.value?.access?.client === client) show({ error: `${why} Sign in again.` });
      return response;
    },
  });
  return { client, me: await client.me(), keyed: key !== undefined };
}

function whyNot(error: unknown, key: string | undefined): unknown {
  // A Worker with no key says how to set one. Its other refusals are worded for programs.
  if (codeOf(error) !== "unauthorized" || inPlainWords(error).includes("ADMIN_KEY")) return error;
  return key && "The Worker does not accept this key. Check it and try again.";
}

/** A key is stored only once it has been accepted. */
export async function signIn(key: string | undefined, remember?: boolean): Promise<void> {
  try {
    const access = await connect(key);
    if (key && remember !== undefined) storeKey(key, remember);
    show({ access });
  } catch (error) {
    show({ error: whyNot(error, key) });
  }
}

async function start(linked: string | undefined): Promise<void> {
  show(undefined);
  if (!linked) return signIn(storedKey());
  await signIn(linked, false);
  if (signedIn.value?.access) return;
  const access = await connect(storedKey()).catch(() => undefined);
  if (access) show({ access, error: "That sign-in link did not work. You are still signed in." });
}

export async function signOut(): Promise<void> {
  const error = await endSession().catch((error: unknown) => error);
  announceSignOut();
  checkSignOut(error);
}

let knownSignOut = obeySignOut();

function checkSignOut(error?: unknown): void {
  const latest = obeySignOut();
  if (latest === knownSignOut) return;
  knownSignOut = latest;
  forgetDrafts();
  // The address may hold a search, or the name of a customer.
  location.replace("#/");
  show({ error });
}

/** An operator's link may name a tenant. Anyone else would be refused, with no picker to undo that. */
function dropPickedTenant(): void {
  const me = signedIn.value?.access?.me;
  if (me && !isOperator(me) && route.value.query.tenant !== undefined) {
    location.replace(linkWith({ tenant: undefined }));
  }
}

export function keepAccessCurrent(): void {
  effect(dropPickedTenant);
  start(takeLinkedKey());
  // A sign-in link that is pasted into an open console changes only the hash.
  addEventListener("hashchange", () => {
    const linked = takeLinkedKey();
    if (linked) start(linked);
  });
  addEventListener("storage", () => checkSignOut());
  // A page that returns from the back/forward cache has heard no `storage` event.
  addEventListener("pageshow", () => checkSignOut());
}
