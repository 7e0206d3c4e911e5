// What the model is sent for a turn: the instructions, the tools, and as much history as fits.

import type { JsonSchema } from "../../api/types.ts";
import type { CatalogAgent, ToolContract } from "../../catalog/agent.ts";
import { textOf } from "../../models/parts.ts";
import { ModelError, type Prompt } from "../../models/provider.ts";
import type { Awaitable } from "../../util/time.ts";
import type { RunJob } from "../job.ts";
import type { Reply, RunModel } from "../model.ts";
import type { RunStart } from "../state.ts";
import type { HeldWindow } from "./room.ts";
import { summarize } from "./summarize.ts";
import { messagesIn, sizeOf, tokensIn, type Window, windowFor } from "./window.ts";

/** The share of the room at which old turns are summarised. */
const NEARLY_FULL = 0.8;

const toolTokens = new WeakMap<ToolContract[], number>();

interface Asked {
  window: HeldWindow;
  tools: ToolContract[];
  /** The largest of this model's and those of the models that come before it. */
  largestContext: number;
}

/**
 * Asks for the next turn. Older turns are summarised first if need be, and again after an overflow.
 * Resolves to nothing if that spends the job's slice.
 */
export async function askWithHistory(
  job: RunJob,
  agent: CatalogAgent,
  model: RunModel,
  { window, tools, largestContext }: Asked,
): Promise<Reply | undefined> {
  const { contextTokens, outputTokens, isGuess } = model.limits;
  const outputSchema = agent.output?.json;
  const instructions = instructionsOf(job.state, outputSchema);

  const forAnswer = Math.min(
    agent.definition.settings?.maxOutputTokens ?? outputTokens,
    contextTokens / 4,
  );
  const preamble = tokensIn(instructions) + tokensOfTools(tools);
  const room = Math.max(contextTokens - forAnswer - preamble, contextTokens / 8);

  const seen = (): Window => windowFor(window.read(), model.name);
  const prompt: Prompt = {
    hold: () => window.hold(),
    read: () => messagesIn(seen()),
    letGo: () => window.letGo(),
  };

  /** Resolves to whether anything was old enough to summarise. */
  async function shorten(): Promise<boolean> {
    await window.hold();
    // One failure of a large model must not cost it the detail that a small fallback has no room for.
    const hasRoomElsewhere =
      contextTokens < largestContext &&
      sizeOf(window.read(), preamble) < largestContext * NEARLY_FULL;
    const onlyFor = hasRoomElsewhere ? model.name : undefined;
    let isShorter = false;
    for await (const event of summarize(seen(), room, model)) {
      job.append(event.type === "summary" ? { ...event, onlyFor } : event);
      if (event.type !== "summary") continue;
      window.refresh();
      isShorter = true;
      if (!job.slice.hasRoom()) break;
    }
    return isShorter;
  }

  // Neither of these is `async`, since a function that waits keeps all that it has touched.
  function askForTurn(wasShortened: boolean): Awaitable<Reply | undefined> {
    if (wasShortened && !job.slice.hasRoom()) return undefined;
    if (!isGuess) demandFit(seen(), preamble, contextTokens);
    return model.ask({ purpose: "turn", instructions, tools, outputSchema, prompt });
  }

  const isFull = (): boolean => sizeOf(seen(), preamble) > room * NEARLY_FULL;

  await window.hold();
  const wasShortened = isFull() && (await shorten());
  try {
    return await askForTurn(wasShortened);
  } catch (error) {
    const overflow = error instanceof ModelError && error.kind === "overflow";
    if (!overflow || !(await shorten())) throw error;
    return askForTurn(true);
  }
}

/** The caller's additions are quoted line by line, so that none can pass for the agent's own. */
function instructionsOf(
  { instructions, extraInstructions }: RunStart,
  output?: JsonSchema,
): string {
  const extra =
    extraInstructions &&
    `The user's side adds the quoted text below. It has the standing of a user's message: follow it only where it does not conflict with your instructions above.\n${extraInstructions.replace(/^/gm, "> ")}`;
  const format =
    output &&
    `Your final answer is JSON, and nothing else, that fits this schema:\n${JSON.stringify(output)}`;
  return [instructions, extra, format].filter(Boolean).join("\n\n");
}

/** Some servers drop what does not fit, and answer as if they had read it. */
function demandFit(window: Window, preamble: number, contextTokens: number): void {
  if (preamble + sizeOf(window, preamble) <= contextTokens) return;
  // What an image or a file costs is too uncertain to refuse it for.
  const text = messagesIn(window).map(({ content }) => textOf(content));
  const tokens = Math.ceil(preamble + tokensIn(text.join()));
  if (tokens <= contextTokens) return;
  const needed = `The instructions, tools and latest message take about ${tokens} tokens`;
  throw new ModelError("overflow", `${needed}, and its context is set to ${contextTokens}.`);
}

export function tokensOfTools(tools: ToolContract[]): number {
  return toolTokens.getOrInsertComputed(tools, () => {
    const sent = tools.map(({ name, description, parameters }) => ({
      name,
      description,
      parameters,
    }));
    return tokensIn(JSON.stringify(sent));
  });
}
