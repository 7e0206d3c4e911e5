import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../parts/controls.tsx";
import { Form, useFocus } from "../parts/form.tsx";
import { Brand } from "../parts/icon.tsx";
import { Header } from "../parts/layout.tsx";
import { Problem } from "../parts/states.tsx";
import { useAction } from "../store/actions.ts";
import { signIn } from "./access.ts";
import { issuer } from "./stored-key.ts";

export function SignIn({ error }: { error: unknown }): VNode {
  const [key, setKey] = useState("");
  const [remember, setRemember] = useState(false);
  const action = useAction();
  return (
    <main class="gate">
      <Form class="card stack" onSubmit={() => action.run(() => signIn(key, remember))}>
        <Brand />
        <div>
          <Header title="Sign in" />
          <p class="muted">Try this Worker's tools, chat with its agents and decide what waits.</p>
        </div>
        <Problem error={error} />
        {issuer && (
          <a
            class="button primary"
            href={`/oauth/sign-in?${new URLSearchParams({ next: location.href })}`}
          >
            Sign in with {issuer}
          </a>
        )}
        <div class="field">
          <label for="key">API key</label>
          <input
            id="key"
            ref={useFocus<HTMLInputElement>()}
            type="password"
            autocomplete="current-password"
            aria-describedby="key-hint"
            required
            value={key}
            onInput={(event) => setKey(event.currentTarget.value)}
          />
          <p class="hint" id="key-hint">
            The secret <code>ADMIN_KEY</code>, or a key that was made for you. Locally,{" "}
            <code>npm run toolpost -- dev</code> prints a link that signs you in.
          </p>
        </div>
        <label class="check">
          <input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} />
          Stay signed in on this device
        </label>
        <Button kind={issuer ? undefined : "primary"} busy={action.busy}>
          Sign in
        </Button>
      </Form>
    </main>
  );
}
