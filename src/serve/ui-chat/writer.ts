// A run's events as the chunks of one assistant message, in the AI SDK's UI message stream.

import { failureOf, libraryCodeOf } from "../../api/errors.ts";
import { aliasOf } from "../../api/names.ts";
import type { Answers, Call, Run, RunEvent, ToolCall } from "../../api/types.ts";
import { isWaitingStatus } from "../../api/waiting.ts";

export type Chunk = Answers["UiChunk"];
export type UiMessage = Answers["UiMessage"];
export type UiPart = UiMessage["parts"][number];

/** What the page has of a call. */
interface Shown {
  step: number;
  /** Its part is in one of the two states of an approval. */
  isAsked?: boolean;
  /** It has a `data-call` part too. */
  isNoted?: boolean;
  hasEnded?: boolean;
}

export class MessageWriter {
  /** Calls that wait for an agent, as of the last event. */
  readonly delegated = new Set<string>();
  readonly #calls = new Map<string, Shown>();
  #chunks: Chunk[] = [];
  #step = 0;
  #isStepOpen = false;
  #writing: "text" | "reasoning" | undefined;

  /** `parts` are those that the page has of this message already. */
  constructor(messageId: string, parts: UiPart[] = []) {
    this.#chunks.push({ type: "start", messageId });
    for (const { type, toolCallId, id, state } of parts) {
      if (type === "step-start") this.#step++;
      if (typeof toolCallId === "string") {
        this.#calls.set(toolCallId, {
          step: this.#step,
          isAsked: String(state).startsWith("approval"),
        });
      }
      const noted = type === "data-call" && this.#calls.get(id as string);
      if (noted) noted.isNoted = true;
    }
  }

  /** The chunks since it was last asked. */
  take(): Chunk[] {
    return this.#chunks.splice(0);
  }

  /** Writes the events of a recap, but for the steps that the page has. */
  catchUp(events: RunEvent[]): void {
    let toSkip = this.#step;
    for (const event of events) {
      if (toSkip === 0 || event.type === "call") this.write(event);
      else if (event.type === "message") toSkip--;
    }
  }

  write(event: RunEvent): void {
    switch (event.type) {
      case "text":
      case "reasoning":
        this.#writeText(event.type, event.delta);
        return;
      case "reset":
        if (this.#isStepOpen) this.#chunks.push({ type: "reset-step" });
        this.#writing = undefined;
        return;
      case "message":
        this.#openStep();
        this.#endText();
        for (const call of event.message.toolCalls ?? []) this.addCall(call);
        this.#chunks.push({ type: "finish-step" });
        this.#isStepOpen = false;
        return;
      case "call":
        this.#updateCall(event.call);
        return;
      case "progress": {
        const { type, ...data } = event;
        this.#chunks.push({ type: "data-progress", data, transient: true });
      }
    }
  }

  /** Without a run, the message ends because another has begun. */
  finish(run?: Run): void {
    this.#endText();
    const { runId, status, error } = run ?? {};
    const finishReason = status === "waiting" ? "tool-calls" : error ? "error" : "stop";
    // A page stops reading at an error.
    this.#chunks.push({
      type: "finish",
      finishReason,
      messageMetadata: run && { runId, status, error },
    });
    if (error) this.#chunks.push({ type: "error", errorText: error.message });
  }

  addCall({ callId, name, input }: ToolCall): void {
    if (this.#calls.has(callId)) return;
    this.#calls.set(callId, { step: this.#step });
    this.#offer(callId, name, input, true);
  }

  /** The page's `onToolCall` fires for a call that is not `providerExecuted`. */
  #offer(toolCallId: string, toolName: string, input: unknown, providerExecuted: boolean): void {
    this.#chunks.push({
      type: "tool-input-available",
      toolCallId,
      toolName,
      input,
      providerExecuted,
    });
  }

  #updateCall(call: Call): void {
    const { callId: toolCallId, tool, status, approver, request, progress, child, error } = call;
    if (child && status === "deferred") this.delegated.add(toolCallId);
    else this.delegated.delete(toolCallId);
    // A stream can change only its own message.
    const shown = this.#calls.get(toolCallId);
    if (!shown || shown.hasEnded) return;
    const push = (type: string, fields?: object): number =>
      this.#chunks.push({ type, toolCallId, ...fields });
    const ours = { providerExecuted: true };
    const approvalId = toolCallId;

    shown.isNoted ||= isWaitingStatus(status);
    if (shown.isNoted) {
      const data = { callId: toolCallId, tool, status, approver, request, progress, child, error };
      this.#chunks.push({ type: "data-call", id: toolCallId, data });
    }
    const failure = failureOf(call);
    if (status === "ok" && !failure) {
      push("tool-output-available", { output: call.output ?? null, ...ours });
    } else if (status === "error" && error && libraryCodeOf(error) === "rejected") {
      push("tool-approval-request", { approvalId });
      this.#chunks.push({
        type: "tool-approval-response",
        approvalId,
        approved: false,
        reason: error.message,
        ...ours,
      });
      push("tool-output-denied");
    } else if (failure) {
      push("tool-output-error", { errorText: failure.message, ...ours });
    } else if (approver) {
      push("tool-approval-request", { approvalId });
    } else if (request?.type === "question" && shown.step === this.#step) {
      // To the page a question is a tool of its own, which it answers with `addToolOutput`.
      const { type, ...input } = request;
      this.#offer(toolCallId, aliasOf(tool), input, false);
    } else if (shown.isAsked) {
      // A page that is left with an answered approval would send it again and again.
      push("tool-output-available", { output: null, preliminary: true, ...ours });
    }
    shown.isAsked = approver !== undefined;
    shown.hasEnded = status === "ok" || status === "error";
  }

  #writeText(kind: "text" | "reasoning", delta: string): void {
    const last = this.#chunks.at(-1);
    // Deltas that arrived together go out as one, since the page draws itself again for each.
    if (last?.type === `${kind}-delta`) {
      last.delta += delta;
      return;
    }
    this.#openStep();
    if (this.#writing !== kind) {
      this.#endText();
      this.#writing = kind;
      this.#chunks.push({ type: `${kind}-start`, id: kind });
    }
    this.#chunks.push({ type: `${kind}-delta`, id: kind, delta });
  }

  #endText(): void {
    const kind = this.#writing;
    if (kind) this.#chunks.push({ type: `${kind}-end`, id: kind });
    this.#writing = undefined;
  }

  #openStep(): void {
    if (this.#isStepOpen) return;
    this.#isStepOpen = true;
    this.#step++;
    this.#chunks.push({ type: "start-step" });
  }
}
