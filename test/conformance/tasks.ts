// The fixtures of the tasks extension. A service and a tool together spell each name that it calls.
import { agent, service, ToolError, tool } from "toolpost";
import * as z from "zod";

const slowly = (run, more = {}) =>
  tool({
    description: "Takes its time.",
    input: z.object({ seconds: z.number().default(1), label: z.string().optional() }),
    effect: "read",
    timeout: 120_000,
    retry: { attempts: 1 },
    run: ({ seconds }, { signal }) => scheduler.wait(seconds * 1000, { signal }).then(run),
    ...more,
  });

const confirm = service("confirm", {
  tools: {
    delete: tool({
      description: "Deletes a file, if its caller confirms.",
      input: z.object({ filename: z.string() }),
      effect: "write",
      approval: "owner",
      run: ({ filename }) => `Deleted ${filename}.`,
    }),
  },
});

/** Deletes two files at once, so that its task asks for two confirmations. */
const tidier = agent("tidier", { instructions: "Tidy.", model: "tidy/two", tools: [confirm] });

export const tidy = {
  limits: { contextTokens: 10_000, outputTokens: 1000 },
  async generate({ messages }) {
    const calls = ["a", "b"].map((filename) => ({ name: "confirm_delete", input: { filename } }));
    return messages.length === 1 ? { text: "", calls } : { text: "Tidied." };
  },
};

export const taskServices = [
  service("slow", { tools: { compute: slowly(() => "Computed.") } }),
  service("failing", {
    tools: { job: slowly(() => Promise.reject(new ToolError("It failed.")), { task: "required" }) },
  }),
  service("protocol", {
    tools: { error_job: slowly(() => Promise.reject(new Error("A fault."))) },
  }),
  confirm,
  service("multi", { tools: { input: tidier } }),
];

/** Every name here begins with its service's, and an agent takes an `input`. */
const REWRITES = {
  greet: { name: "test_greet" },
  multi_input: { arguments: { input: "Tidy up." } },
};

export async function rewritten(request) {
  const rewrite = REWRITES[request.headers.get("mcp-name")];
  if (!rewrite) return request;
  const body = await request.json();
  Object.assign(body.params, rewrite);
  const headers = new Headers(request.headers);
  headers.set("mcp-name", body.params.name);
  headers.delete("content-length");
  return new Request(request, { headers, body: JSON.stringify(body) });
}
