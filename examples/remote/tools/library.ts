import { remote } from "toolpost";
import lock from "./library.lock.json" with { type: "json" };

// Begun by: toolpost add library "{{LIBRARY_URL}}" --bearer LIBRARY_TOKEN
export const library = remote("library", {
  lock,
  // The library files each reservation under this key, which is how reconcile finds it again.
  meta: ({ callId }) => ({ "library.example/request": callId }),
  tools: {
    search: { effect: "read" },
    receipt: { effect: "read" },
    reserve: {
      // With no receipt yet, `read` throws, which counts as unsure: the request may still arrive.
      reconcile: async (_input, { callId }, read) => ({
        status: "done",
        output: await read("receipt", { request: callId }),
      }),
    },
  },
});
