// The JSON that the HTTP API speaks, as types. The client shares them, and takes no code with them.
import type * as z from "zod";
import type * as answers from "./answers.ts";
import type * as requests from "./requests.ts";

export type { UsageGrouping } from "./filters.ts";
export type { WaitingStatus } from "./waiting.ts";

export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
export type JsonSchema = Record<string, unknown>;

/** Each answer's type, by its name in openapi.json. */
export type Answers = { [Name in keyof typeof answers]: z.output<(typeof answers)[Name]> };
type Answer<Name extends keyof Answers> = Answers[Name];

export type TextPart = z.output<typeof requests.TextPart>;
export type ImagePart = z.output<typeof requests.ImagePart>;
export type FilePart = z.output<typeof requests.FilePart>;
export type Part = TextPart | ImagePart | FilePart;
export type UiChatRequest = z.output<typeof requests.UiChatRequest>;
export type Resolution = z.output<typeof requests.Resolution>;
export type KeyRequest = z.output<typeof requests.KeyRequest>;
export type Rotation = z.output<typeof requests.Rotation>;

export interface RunRequest extends Omit<z.output<typeof requests.RunRequest>, "context" | "meta"> {
  context?: Json;
  meta?: JsonObject;
}

export interface ScheduleRequest
  extends Omit<z.output<typeof requests.ScheduleRequest>, "context" | "meta">,
    Pick<RunRequest, "context" | "meta"> {}

export type NextPage = NonNullable<Call["nextPage"]>;

export interface Call<Output = unknown> extends Answer<"Call"> {
  output?: Output;
}

export interface Run<Output = unknown> extends Answer<"Run"> {
  output?: Output;
}

export type Failure = Answers["Failure"];
export type CallStatus = Call["status"];
/** A call as read from `calls`. */
export type CallDetail = Answers["CallDetail"];
export type Decision = Answers["Decision"];
export type Evidence = Answers["Evidence"];
export type InputRequest = Answers["InputRequest"];
export type Progress = Answers["Progress"];

export type ToolCall = Answers["ToolCall"];
export type UserMessage = Answers["UserMessage"];
export type AssistantMessage = Answers["AssistantMessage"];
export type ToolMessage = Answers["ToolMessage"];
export type Message = UserMessage | AssistantMessage | ToolMessage;
export type TranscriptMessage = Answers["TranscriptMessage"];
export type Usage = Answers["Usage"];
export type RunStatus = Answers["RunStatus"];
/** One SSE event. A stream closes once the run has ended or waits, and its last is then a `run`. */
export type RunEvent = Answers["RunEvent"];
export type Span = Answers["Span"];
export type RunTrace = Answers["RunTrace"];
export type Schedule = Answers["Schedule"];
export type Session = Answers["Session"];
/** One event of a session: a run's, a direct call's, or its own. */
export type SessionEvent =
  | (RunEvent & { runId?: string })
  | { type: "session"; session: Session }
  | { type: "session_reset" | "session_deleted" };
export type HistoryEntry = Answers["HistoryEntry"];
export type Balance = Answers["Balance"];
export type ListsChanged = Answers["ListsChanged"];
export type ChangingList = ListsChanged["lists"][number];
export type UsageRow = Answers["UsageRow"];

export type KeyInfo = Answers["KeyInfo"];
export type NewKey = Answers["NewKey"];
export type Erasure = Answers["Erasure"];

export type ToolInfo = Answers["ToolInfo"];
export type Effect = ToolInfo["effect"];
export type ToolList = Answers["ToolList"];
export type AgentInfo = Answers["AgentInfo"];
export type ConnectionInfo = Answers["ConnectionInfo"];
export type ConnectionTokens = z.output<typeof requests.ConnectionTokens>;
export type Me = Answers["Me"];
export type PromptInfo = Answers["PromptInfo"];
export type ResourceList = Answers["ResourceList"];

/** A page of a list. Pass `nextCursor` as `?cursor=`; `?limit=` sets the size. */
export type Page<Name extends string, Item> = Record<Name, Item[]> & { nextCursor?: string };
