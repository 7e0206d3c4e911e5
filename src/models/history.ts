// Brings a stored history into the form that all three APIs demand, whoever wrote it.
import type { Json } from "../api/types.ts";
import { isObject } from "../util/json.ts";
import { acceptable, type Content, partsOf } from "./parts.ts";
import type { ModelRequest, ModelTurn } from "./provider.ts";

const LEGAL_NAME = /^[\w-]{1,64}$/;

interface AnsweredCall {
  id: string;
  name: string;
  input: Record<string, unknown>;
  result: Content;
  isError: boolean;
}

export interface AssistantStep {
  role: "assistant";
  source: ModelTurn;
  text: string;
  calls: AnsweredCall[];
  /** Only if the model that is being asked wrote this turn. */
  replay: Json | undefined;
}

interface UserStep {
  role: "user";
  content: Content;
  /** All of it joined a run under way. */
  midRun?: true;
}

export type Step = UserStep | AssistantStep;

/**
 * No step is blank, no two user steps are adjacent, and each call carries its result, a legal name
 * and a unique ID. Appending to the history leaves earlier turns alone, so prompts stay cached.
 * `callId` matches the IDs that the API accepts, if it does not accept all of its own.
 */
export function stepsOf(request: ModelRequest, callId?: RegExp): Step[] {
  const { messages } = request;
  const asked = `${request.provider}/${request.model}`;
  const steps: Step[] = [];
  const ids = new Set<string>();

  function idFor(ownId: string | undefined): string {
    let id = ownId && callId?.test(ownId) !== false ? ownId : "";
    // Nine letters and digits suit every provider.
    for (let n = ids.size; !id || ids.has(id); n++) id = `call${n.toString(36).padStart(5, "0")}`;
    ids.add(id);
    return id;
  }

  messages.forEach((message, position) => {
    const last = steps.at(-1);
    if (message.role === "user") {
      if (last?.role === "user") {
        const parts = [...partsOf(last.content), ...partsOf(message.content)];
        last.content = acceptable(parts);
        last.midRun &&= message.midRun;
      } else {
        steps.push({ role: "user", content: acceptable(message.content), midRun: message.midRun });
      }
    }
    if (message.role !== "assistant") return;

    const isOwn = message.model === asked;
    const calls = (message.toolCalls ?? []).map((call, index): AnsweredCall => {
      const next = messages[position + 1 + index];
      const result = next?.role === "tool" && next.callId === call.callId ? next : undefined;
      return {
        id: idFor(isOwn ? call.providerId : undefined),
        name: LEGAL_NAME.test(call.name) ? call.name : legalName(call.name),
        input: isObject(call.input) ? call.input : {},
        result: acceptable(result?.content ?? "No result was recorded."),
        isError: result?.isError ?? true,
      };
    });
    const text = message.content.trim() ? message.content : "";
    if (!text && calls.length === 0) return;
    if (last?.role === "assistant" && last.calls.length === 0) {
      Object.assign(last, { text: `${last.text}\n${text}`, calls, replay: undefined });
    } else {
      const replay = isOwn ? message.replay : undefined;
      steps.push({ role: "assistant", source: message, text, calls, replay });
    }
  });
  return steps;
}

function legalName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
}

/**
 * A turn's stored blocks in their first order, with the recorded calls in the places of the blocks
 * of `callType`. Undefined if they no longer pair up.
 */
export function withCalls<Block extends { type: string }>(
  blocks: Block[],
  callType: string,
  calls: object[],
): object[] | undefined {
  let used = 0;
  const woven = blocks.map((block) =>
    block.type === callType ? { ...block, ...calls[used++] } : block,
  );
  return used === calls.length ? woven : undefined;
}
