import { DEFAULT_LIMITS } from "../../api/limits.ts";
import type { JsonObject, JsonSchema } from "../../api/types.ts";
import type { RunContext } from "../../catalog/context.ts";
import type { Prompt, PromptMessage } from "../../catalog/entries/prompt.ts";
import { InputNeeded, ToolError } from "../../catalog/tool.ts";
import { hideSecrets } from "../../telemetry/log.ts";
import { type Awaitable, backoffMs, pause } from "../../util/time.ts";
import type { Link } from "./link.ts";
import type { LockedPrompt } from "./lock.ts";
import { forwarded } from "./meta.ts";
import type { Attempt } from "./upstream.ts";

const ATTEMPTS = 3;

type Strings = Record<string, string>;
export type PromptArguments = Strings | ((ctx: RunContext) => Awaitable<Strings>);

export function promptOf(link: Link, name: string, locked: LockedPrompt): Prompt<JsonSchema> {
  const fields = locked.arguments.map(({ name, description }) => [
    name,
    { type: "string", ...(description && { description }) },
  ]);
  return {
    description: locked.description ?? name,
    input: {
      type: "object",
      properties: Object.fromEntries(fields),
      required: locked.arguments.filter(({ required }) => required).map(({ name }) => name),
      additionalProperties: false,
    },
    get: (input, ctx) => fetchPrompt(link, name, input, ctx),
  };
}

export function instructionsFrom(
  link: Link,
  name: string,
  args: PromptArguments = {},
): (ctx: RunContext) => Promise<string> {
  if (!Object.hasOwn(link.lock.prompts, name)) {
    throw new Error(`Toolpost: the lock of "${link.name}" has no prompt "${name}".`);
  }
  return async (ctx) => {
    const input = typeof args === "function" ? await args(ctx) : args;
    const messages = await fetchPrompt(link, name, input, ctx);
    return messages
      .map(({ content }) => {
        if (content.type === "text") return content.text;
        if (content.type === "resource" && "text" in content.resource) return content.resource.text;
        throw new ToolError(`Instructions are text, but ${link.name}.${name} has ${content.type}.`);
      })
      .join("\n\n");
  };
}

/** Prompts do not pass through the call pipeline, so their retries are here. */
async function fetchPrompt(
  link: Link,
  name: string,
  input: JsonObject,
  ctx: Omit<Attempt, "purpose"> & { runId?: string },
): Promise<PromptMessage[]> {
  const { getPrompt } = await import("./upstream.ts");
  const meta = forwarded(ctx, link.forwardMeta);
  const { account } = link;
  for (let attempt = 1; ; attempt++) {
    const purpose = attempt < ATTEMPTS ? "read" : "last read";
    const get = (token?: string): Promise<PromptMessage[]> =>
      getPrompt(link, name, input, { ...ctx, meta, purpose, token });
    try {
      if (!account) return await get();
      const secrets: string[] = [];
      const messages = await account.lend({ ctx, secrets }, get);
      return JSON.parse(hideSecrets(JSON.stringify(messages), secrets));
    } catch (error) {
      // Only a call can wait.
      if (error instanceof InputNeeded) {
        const message = `Connect "${account?.name}" first. GET connections has the link.`;
        throw new ToolError(message, { code: "not_connected" });
      }
      if (error instanceof ToolError || purpose === "last read") throw error;
      await pause(backoffMs(DEFAULT_LIMITS.retryDelayMs, attempt), ctx.signal);
    }
  }
}
