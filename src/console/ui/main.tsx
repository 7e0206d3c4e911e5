import { render } from "preact";
import { App } from "./app.tsx";
import { adoptLinkedKey } from "./stored-key.ts";

adoptLinkedKey();
// A sign-in link that is pasted into an open console changes only the hash.
addEventListener("hashchange", () => adoptLinkedKey() && location.reload());

render(<App />, document.body);
