import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { createClient, ToolpostError } from "../../client/index.ts";
import { type Access, basePath } from "./context.ts";
import { Loading } from "./parts/states.tsx";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";
import { endSession, forgetKey, sessionKey, storedKey, storeKey } from "./stored-key.ts";
import { forgetUnanswered } from "./tools/send.ts";

/** `onRefused` is called whenever the Worker does not accept the key, now or later. */
async function connect(key: string | undefined, onRefused: () => void): Promise<Access> {
  const client = createClient({
    url: location.origin,
    basePath,
    key,
    retries: 2,
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (response.status === 401) onRefused();
      return response;
    },
  });
  return { client, me: await client.me(), keyed: key !== undefined };
}

export function App(): VNode {
  const [state, setState] = useState<{ access?: Access; error?: unknown }>();

  async function enter(key?: string, remember?: boolean): Promise<void> {
    let access: Access | undefined;
    try {
      access = await connect(key ?? (await sessionKey()), () => {
        const why = key ? "The Worker no longer accepts this key." : "Your sign-in has ended.";
        if (access) leave(`${why} Sign in again.`);
      });
      if (key && remember !== undefined) storeKey(key, remember);
      setState({ access });
    } catch (error) {
      const refused = error instanceof ToolpostError && error.status === 401;
      if (refused) forgetKey();
      // A Worker with no key says how to set one. Its other refusals are worded for programs.
      if (!refused || error.message.includes("ADMIN_KEY")) setState({ error });
      else
        setState({ error: key && "The Worker does not accept this key. Check it and try again." });
    }
  }

  function leave(error?: unknown): void {
    forgetKey();
    forgetUnanswered();
    setState({ error });
  }

  useEffect(() => void enter(storedKey()), []);

  if (!state) return <Loading />;
  if (!state.access) return <SignIn error={state.error} onKey={enter} />;
  return <Shell access={state.access} onLeave={() => endSession().then(leave, leave)} />;
}
