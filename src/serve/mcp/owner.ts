// What a waiting call asks of its owner, as the host's own questions to the person. A model writes
// only a call's name and arguments, so it has no way to reply.

import { waitUntil } from "cloudflare:workers";
import type { InputRequest, InputRequests } from "@modelcontextprotocol/server";
import { ApiError } from "../../api/errors.ts";
import type { Call, CallDetail } from "../../api/types.ts";
import { waitsForOwner } from "../../api/waiting.ts";
import type { DecisionRequest } from "../../calls/decide.ts";
import type { Executor } from "../../executor/executor.ts";
import { isObject } from "../../util/json.ts";
import { TimeoutError, within } from "../../util/time.ts";
import type { Host, McpScope } from "./protocol.ts";

/** A confirmed call that takes longer is answered as `running`, before the host can give up and repeat it. */
export const REPLY_PATIENCE_MS = 3000;

/** A host's replies, by the key of each request. */
export type Replies = Record<string, unknown>;

/** What the caller is asked, by this call or by the agent that it runs. Never another's approval. */
export async function waitingForCaller(
  { calls }: Executor,
  scope: McpScope,
  call: Call,
): Promise<CallDetail[]> {
  if (!call.child && !waitsForOwner(call)) return [];
  const waiting = await calls.waitingUnder(scope, await calls.read(scope, call.callId));
  return waiting.filter((one) => waitsForOwner(one) && one.owner === scope.caller.id);
}

/** Those that the host can put to the person, but for any that it has just replied to. */
export function requestsFor(
  waiting: CallDetail[],
  scope: McpScope,
  host: Host,
  replies: Replies = {},
): InputRequests | undefined {
  const entries = waiting.flatMap((call) => {
    const params = !(keyOf(call) in replies) && paramsOf(call, host, linkTo(call, scope));
    return params ? [[keyOf(call), { method: "elicitation/create", params } as InputRequest]] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** A call may ask twice, as to confirm and then to connect. A reply to one must not count for the other. */
function keyOf({ callId, request }: Call): string {
  return `${request?.type ?? "confirm"}:${callId}`;
}

function paramsOf(call: CallDetail, host: Host, url: string | undefined): object | undefined {
  const { request } = call;
  const message = messageOf(call);
  if (request?.type === "connect" || !host.showsForms) {
    return host.opensLinks && url ? { mode: "url", message, url } : undefined;
  }
  const properties = request
    ? { answer: { type: "string", title: "Your answer", enum: request.choices } }
    : { confirm: { type: "boolean", title: "Confirm" } };
  const requestedSchema = { type: "object", properties, required: Object.keys(properties) };
  return { mode: "form", message, requestedSchema };
}

/** The input is never shortened: it is what the person confirms. */
function messageOf({ tool, input, request }: CallDetail): string {
  if (!request) return `Run ${tool} with this input?\n${JSON.stringify(input, null, 2)}`;
  if (request.type === "question") return request.question;
  return `Connect ${request.connection}, so that ${tool} can run.`;
}

function linkTo({ callId, request }: Call, scope: McpScope): string | undefined {
  if (request?.type === "connect") return request.url;
  const { consolePath, apiUrl } = scope;
  return consolePath && apiUrl && new URL(`${consolePath}#/calls/${callId}`, apiUrl()).href;
}

/** For a model whose host did not ask: where to send the person. */
export function directionsTo(waiting: CallDetail[], scope: McpScope): string[] {
  return waiting.map((call) => {
    const { request, tool } = call;
    const link = linkTo(call, scope);
    let action = `confirm ${tool}`;
    if (request?.type === "question") action = `answer ${JSON.stringify(request.question)}`;
    if (request?.type === "connect") action = `connect ${request.connection}`;
    return `Only the user can ${action}. ${link ? `Give them this link: ${link}` : "Tell them so."}`;
  });
}

/** Carries out the replies to what is still asked, and ignores any other. */
export async function takeReplies(
  { calls }: Executor,
  scope: McpScope,
  waiting: CallDetail[],
  replies: Replies,
): Promise<void> {
  const deciding = waiting.map(async (call) => {
    const decision = decisionOf(call, replies[keyOf(call)]);
    if (decision) await calls.decide(scope, call.callId, decision).catch(unlessSettled);
  });
  const decided = Promise.all(deciding);
  waitUntil(decided);
  try {
    await within(REPLY_PATIENCE_MS, decided);
  } catch (error) {
    if (!(error instanceof TimeoutError)) throw error;
  }
}

function decisionOf({ request }: Call, reply: unknown): DecisionRequest | undefined {
  if (!isObject(reply)) return undefined;
  if (reply.action === "decline" || reply.action === "cancel") return { action: "reject" };
  // To accept a link says only that it was opened.
  if (reply.action !== "accept" || !isObject(reply.content)) return undefined;
  const { confirm, answer } = reply.content;
  if (request?.type === "question" && answer && typeof answer === "string")
    return { action: "answer", answer };
  if (request || typeof confirm !== "boolean") return undefined;
  return { action: confirm ? "approve" : "reject" };
}

/** The call has moved on meanwhile, as when the person used its page. */
export function unlessSettled(error: unknown): void {
  if (!(error instanceof ApiError && ["conflict", "expired"].includes(error.code))) throw error;
}
