// What a page's requests do. The stored transcript is the truth: of all that a page sends, only its
// new message and its user's own decisions are taken.

import { ApiError } from "../../api/errors.ts";
import type { PageRequest } from "../../api/paging.ts";
import type { Answers, Call, Json, Run, UiChatRequest } from "../../api/types.ts";
import { waitsForOwner } from "../../api/waiting.ts";
import type { DecisionRequest } from "../../calls/decide.ts";
import type { CatalogAgent } from "../../catalog/agent.ts";
import type { Scope } from "../../catalog/context.ts";
import type { Executor } from "../../executor/executor.ts";
import type { Recap } from "../../runs/recap.ts";
import { randomHex } from "../../util/hash.ts";
import {
  answerIdOf,
  assistantMessageOf,
  decisionsIn,
  inputOf,
  type PageMessage,
  userMessageOf,
} from "./messages.ts";
import { chunkResponse, chunksOf, type Following, hasEnded, showWaitsOfAgents } from "./stream.ts";
import { MessageWriter, type UiMessage } from "./writer.ts";

/** A run that answers a message anew has that message's ID, and then this. */
const AGAIN = /~again-[\da-f]{8}$/;

export class Chat {
  readonly #executor: Executor;
  readonly #scope: Scope;
  readonly #agent: CatalogAgent;
  readonly #sessionId: string;

  constructor(executor: Executor, scope: Scope, agentName: string, sessionId: string) {
    const agent = executor.runs.findAgent(scope, agentName);
    if (!agent) throw new ApiError("not_found", `There is no agent named "${agentName}".`);
    this.#executor = executor;
    this.#scope = scope;
    this.#agent = agent;
    this.#sessionId = sessionId;
  }

  async submit({ messages, trigger, messageId, context }: UiChatRequest): Promise<Response> {
    const last = messages.at(-1) as PageMessage;
    const named = messages.findLast(({ id }) => id === messageId) ?? last;
    const isAgain =
      trigger === "regenerate-message" || (named.role === "user" && named.id === messageId);
    if (!isAgain && named.role === "assistant") return this.#goOn(named, messages);
    if (last.role !== "user") {
      throw new ApiError("invalid_request", "messages must end with the user's new message.");
    }
    const input = inputOf(last);
    if (!isAgain) await this.#decide(messages);
    const runId = isAgain ? await this.#takeBack(last.id) : last.id;
    const run = this.#executor.runs.prepare(this.#scope, {
      agent: this.#agent.name,
      sessionId: this.#sessionId,
      runId,
      input,
      context: context as Json | undefined,
      ifBusy: "steer",
      showsReasoning: this.#agent.definition.showReasoning,
    });
    return this.#respond({
      writer: new MessageWriter(answerIdOf(runId)),
      place: { run, after: 0 },
      opened: await run.stream(),
      awaited: runId,
    });
  }

  /** The last message from its start, unless its run has ended. */
  async resume(): Promise<Response> {
    const recap = await this.#latest();
    const exchange = recap?.exchanges.at(-1);
    if (!recap || !exchange || hasEnded(recap.run)) return new Response(null, { status: 204 });
    const writer = new MessageWriter(answerIdOf(exchange.messageId));
    writer.catchUp(exchange.events);
    return this.#follow(writer, recap, exchange.isUnread && exchange.messageId);
  }

  async history(page: PageRequest): Promise<Answers["UiMessagePage"]> {
    const { runs, nextCursor } = await this.#executor.runs.recap(
      this.#scope,
      this.#sessionId,
      page,
    );
    const messages: UiMessage[] = [];
    for (const { run, exchanges } of runs.reverse()) {
      for (const exchange of exchanges) {
        const writer = new MessageWriter(answerIdOf(exchange.messageId));
        writer.catchUp(exchange.events);
        await showWaitsOfAgents(this.#executor, this.#scope, writer);
        writer.finish(exchange === exchanges.at(-1) ? run : undefined);
        const answer = assistantMessageOf(writer.take());
        // A page's own check of messages refuses one without parts.
        if (run.error && answer.metadata && answer.parts.length === 0)
          answer.parts.push({ type: "step-start" });
        messages.push(userMessageOf(exchange), ...(answer.parts.length > 0 ? [answer] : []));
      }
    }
    return { messages, nextCursor };
  }

  async cancel(): Promise<Run> {
    const session = { sessionId: this.#sessionId };
    const { runId } = await this.#executor.sessions.read(this.#scope, session);
    if (runId === undefined) throw new ApiError("not_found", "The chat has no run.");
    return this.#executor.runs.cancel(this.#scope, { ...session, runId });
  }

  /** Takes the user's decisions, and goes on writing the message that the page has. */
  async #goOn(message: PageMessage, messages: PageMessage[]): Promise<Response> {
    // Read first, so that all that follows from the decisions is among the events after it.
    const recap = await this.#latest();
    const exchange = recap?.exchanges.find(({ messageId }) => answerIdOf(messageId) === message.id);
    const writer = new MessageWriter(message.id, message.parts);
    writer.catchUp(exchange?.events ?? []);
    for (const call of await this.#decide(messages)) writer.write({ type: "call", call });
    if (recap && exchange) return this.#follow(writer, recap);
    writer.finish();
    return chunkResponse([writer.take()], this.#scope);
  }

  /** Gives each call that the page has a decision for, as it then is. */
  #decide(messages: PageMessage[]): Promise<Call[]> {
    const decisions = [...decisionsIn(messages)].slice(-this.#executor.limits.batchSize);
    return Promise.all(decisions.map(([callId, decision]) => this.#decideOne(callId, decision)));
  }

  async #decideOne(callId: string, decision: DecisionRequest): Promise<Call> {
    const { calls } = this.#executor;
    const scope = this.#scope;
    try {
      const call = await calls.read(scope, callId);
      // The user may hold grants to decide other calls, but does not use them from a chat.
      const isTheirs = waitsForOwner(call) && call.owner === scope.caller.id;
      return isTheirs ? await calls.decide(scope, callId, decision) : call;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.code === "conflict" || error.code === "expired") return calls.read(scope, callId);
      if (error.code !== "not_found") throw error;
      return {
        callId,
        tool: "",
        status: "error",
        error: error.toJSON(),
        traceId: scope.trace.traceId,
      };
    }
  }

  /** Takes back the answer to a message, if it has one. Gives the ID for the run that answers it anew. */
  async #takeBack(messageId: string): Promise<string> {
    const { runs, sessions } = this.#executor;
    const session = { sessionId: this.#sessionId };
    const first = messageId.replace(AGAIN, "");
    try {
      const { runId: latest = "" } = await sessions.read(this.#scope, session);
      const isLatest = latest.replace(AGAIN, "") === first;
      await runs.retract(this.#scope, { ...session, runId: isLatest ? latest : messageId });
    } catch (error) {
      // Pages also regenerate to send a message again that never arrived.
      if (error instanceof ApiError && error.code === "not_found") return messageId;
      throw error;
    }
    return `${first}~again-${randomHex(4)}`;
  }

  async #latest(): Promise<Recap | undefined> {
    return (await this.#executor.runs.recap(this.#scope, this.#sessionId, { limit: 1 })).runs[0];
  }

  #follow(writer: MessageWriter, { run, after }: Recap, awaited?: string): Response {
    const place = { run, after, resting: run.status === "running" ? undefined : run };
    return this.#respond({ writer, place, awaited });
  }

  #respond(following: Following): Response {
    return chunkResponse(chunksOf(this.#executor, this.#scope, following), this.#scope);
  }
}
