import { QueryClientProvider } from "@tanstack/preact-query";
import { render, type VNode } from "preact";
import { keepAccessCurrent, signedIn } from "./access/access.ts";
import { SignIn } from "./access/sign-in.tsx";
import { ConsoleContext } from "./context.ts";
import { keepFocusInPlace } from "./parts/focus.ts";
import { Loading } from "./parts/states.tsx";
import { Shell } from "./shell.tsx";
import { store } from "./store/reads.ts";

function App(): VNode {
  if (!signedIn.value) return <Loading />;
  const { access, error } = signedIn.value;
  if (!access) return <SignIn error={error} />;
  return (
    <QueryClientProvider client={store}>
      <ConsoleContext.Provider value={access}>
        <Shell notice={error} />
      </ConsoleContext.Provider>
    </QueryClientProvider>
  );
}

keepAccessCurrent();
keepFocusInPlace();
render(<App />, document.body);
