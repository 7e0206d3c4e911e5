// `UIMessage`s: what is taken from those that a page sends, and what a stored run looks like as them.

import { ApiError } from "../../api/errors.ts";
import type { Part, UiChatRequest } from "../../api/types.ts";
import type { DecisionRequest } from "../../calls/decide.ts";
import { partsOf, textOf } from "../../models/parts.ts";
import type { Exchange } from "../../runs/recap.ts";
import { isObject } from "../../util/json.ts";
import { attachmentOf } from "../attachments.ts";
import type { Chunk, UiMessage, UiPart } from "./writer.ts";

export type PageMessage = UiChatRequest["messages"][number];

export function answerIdOf(messageId: string): string {
  return `${messageId}:answer`;
}

/** A user's message as a run's input. Parts of the page's own, such as `data-*`, are left out. */
export function inputOf({ parts }: PageMessage): string | Part[] {
  const input = parts.flatMap((part): Part | [] => {
    if (part.type === "file") return fileOf(part);
    const { type, text } = part;
    return type === "text" && text?.trim() ? { type, text } : [];
  });
  if (input.length === 0) throw new ApiError("invalid_request", "The message has no text or file.");
  return input.some(({ type }) => type !== "text") ? input : textOf(input);
}

function fileOf({ url, mediaType, filename }: UiPart): Part {
  const kind = /^image\//i.test(String(mediaType)) ? "image" : "file";
  const name = typeof filename === "string" ? filename : undefined;
  const file = attachmentOf(String(url), kind, name);
  const isOtherLink = kind === "file" && file && "url" in file && !/pdf$/i.test(String(mediaType));
  if (file && !isOtherLink) return file;
  const message = `${name ?? "A file"} must be an image or a PDF, as an http(s) URL or a base64 data URL.`;
  throw new ApiError("invalid_request", message);
}

/** What the page says that its user decided, by call. Each is only a claim until its call has been read. */
export function decisionsIn(messages: PageMessage[]): Map<string, DecisionRequest> {
  const decisions = new Map<string, DecisionRequest>();
  for (const { toolCallId, state, approval, output, providerExecuted } of messages.flatMap(
    ({ parts }) => parts,
  )) {
    if (typeof toolCallId !== "string") continue;
    if (state === "approval-responded" && isObject(approval)) {
      const reason =
        typeof approval.reason === "string" ? approval.reason.slice(0, 10_000) : undefined;
      decisions.set(
        toolCallId,
        approval.approved === true ? { action: "approve" } : { action: "reject", reason },
      );
    } else if (providerExecuted === false && state === "output-available") {
      decisions.set(toolCallId, {
        action: "answer",
        answer: typeof output === "string" ? output : JSON.stringify(output ?? null),
      });
    } else if (providerExecuted === false && state === "output-error") {
      decisions.set(toolCallId, { action: "reject" });
    }
  }
  return decisions;
}

export function userMessageOf({ messageId, input }: Exchange): UiMessage {
  const parts = partsOf(input).map((part): UiPart => {
    if (part.type === "text") return part;
    const mediaType = "mimeType" in part ? part.mimeType : "image/*";
    const url = "url" in part ? part.url : `data:${mediaType};base64,${part.data}`;
    return {
      type: "file",
      mediaType,
      url,
      filename: part.type === "file" ? part.filename : undefined,
    };
  });
  return { id: messageId, role: "user", parts };
}

/** The message that a page would build from these chunks, so that history and streams agree. */
export function assistantMessageOf(chunks: Chunk[]): UiMessage {
  const message: UiMessage = { id: "", role: "assistant", parts: [] };
  const { parts } = message;
  const tools = new Map<unknown, UiPart>();
  for (const { type, approvalId, toolCallId = approvalId, ...fields } of chunks) {
    const update = (state: string, more?: object): unknown =>
      Object.assign(tools.get(toolCallId) as UiPart, { state }, more);
    switch (type) {
      case "start":
        message.id = fields.messageId as string;
        break;
      case "start-step":
        parts.push({ type: "step-start" });
        break;
      case "text-delta":
      case "reasoning-delta":
        parts.push({ type: fields.id as string, text: fields.delta, state: "done" });
        break;
      case "tool-input-available": {
        const { toolName, ...rest } = fields;
        const part = { type: `tool-${toolName}`, toolCallId };
        if (tools.getOrInsert(toolCallId, part) === part) parts.push(part);
        update("input-available", rest);
        break;
      }
      case "tool-approval-request":
        update("approval-requested", { approval: { id: approvalId } });
        break;
      case "tool-approval-response":
        update("output-denied", {
          approval: { id: approvalId, approved: false, reason: fields.reason },
        });
        break;
      case "tool-output-available":
      case "tool-output-error":
        update(type.slice("tool-".length), fields);
        break;
      case "data-call":
        parts.push({ type, ...fields });
        break;
      case "finish":
        message.metadata = fields.messageMetadata;
    }
  }
  return message;
}
