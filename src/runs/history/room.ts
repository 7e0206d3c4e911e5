import type { ModelMessage } from "../../models/provider.ts";
import { type Hold, waitForRoom } from "../../room/room.ts";
import { weighText } from "../../util/weigh.ts";
import type { RunJob } from "../job.ts";

/** While a model is asked, its prompt is held as messages, as JSON and as bytes. */
const COPIES = 3;
const REQUEST_BYTES = 32 * 1024;
const TOOL_BYTES = 1024;
const MESSAGE_BYTES = 192;
const VALUE_BYTES = 16;

/** Waits, for as long as it takes, until the isolate has room to ask a model about the run's history. */
export function roomForTurn(job: RunJob): Promise<Hold> {
  const { entries, summary } = job.window();
  let prompt = sizeOf([job.state.instructions, summary]) + job.contracts().length * TOOL_BYTES;
  for (const { message } of entries) prompt += sizeOfMessage(message);
  const options = { patienceMs: Infinity, signal: job.signal };
  return waitForRoom("turn", REQUEST_BYTES + COPIES * prompt, options);
}

/** Its role, IDs and names count as `MESSAGE_BYTES`. */
function sizeOfMessage(message: ModelMessage): number {
  let bytes = MESSAGE_BYTES + sizeOf(message.content);
  if (message.role !== "assistant") return bytes;
  for (const { input } of message.toolCalls ?? []) bytes += MESSAGE_BYTES + sizeOf(input);
  return bytes + sizeOf(message.replay);
}

/** A history is mostly text, so this comes near `weigh` without writing it all out. */
function sizeOf(value: unknown): number {
  if (typeof value === "string") return weighText(value);
  if (typeof value !== "object" || value === null) return 0;
  return Object.values(value).reduce((sum, member) => sum + sizeOf(member), VALUE_BYTES);
}
