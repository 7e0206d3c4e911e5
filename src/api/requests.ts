// The bodies that the HTTP API takes. Each is the source of its validation, its type and its entry
// in openapi.json.
import * as z from "zod";

/** An ID that a caller chooses, as `openapi.json` describes it. `checkId` enforces it. */
export const ID_SCHEMA = {
  type: "string",
  maxLength: 256,
  pattern: "^[^\\x00-\\x1f\\x7f-\\x9f]+$",
  not: { enum: [".", ".."] },
};

const url = z.url({ protocol: /^https?$/ });

export const TextPart = z.object({ type: z.literal("text"), text: z.string() });

export const ImagePart = z.union([
  z.object({
    type: z.literal("image"),
    mimeType: z.string().regex(/^image\/[\w.+-]+$/),
    data: z.base64(),
  }),
  z.object({ type: z.literal("image"), url }),
]);

const file = z.object({
  type: z.literal("file"),
  mimeType: z.literal("application/pdf"),
  filename: z.string().max(255).optional(),
});

export const FilePart = z.union([file.extend({ data: z.base64().min(1) }), file.extend({ url })]);

export const Part = z.union([TextPart, ...ImagePart.options, ...FilePart.options]);

export const RunRequest = z.object({
  agent: z.string().max(256),
  input: z.union([z.string().min(1), z.array(Part).min(1)]),
  runId: z.string().meta(ID_SCHEMA).optional(),
  instructions: z.string().optional(),
  context: z.unknown().optional(),
  meta: z.looseObject({}).optional(),
  maxTurns: z.int().min(1).max(1000).optional(),
  mode: z.enum(["wait", "stream", "background"]).optional(),
  /** What to do if the session has an active run. By default, `reject`. */
  ifBusy: z.enum(["reject", "queue", "steer"]).optional(),
});

/** For the record. Whoever may read the call sees it, and no model does. */
const comment = z.string().max(2000).optional();

export const ScheduleRequest = RunRequest.pick({
  agent: true,
  input: true,
  context: true,
  meta: true,
  maxTurns: true,
}).extend({
  scheduleId: z.string().meta(ID_SCHEMA).optional(),
  /** One time. Without an offset, it is a time in `zone`. */
  at: z.iso.datetime({ offset: true, local: true }).optional(),
  cron: z.string().max(1000).optional(),
  /** An IANA name. A cron line is in UTC without one. */
  zone: z.string().max(100).optional(),
});

export const Approval = z.object({ input: z.unknown().optional(), comment });

export const Rejection = z.object({ reason: z.string().max(10_000).optional(), comment });

export const Answer = z.object({ answer: z.string().min(1).max(100_000) });

export const Resolution = z.object({
  status: z.enum(["ok", "error"]),
  output: z.unknown().optional(),
  error: z
    .union([z.string(), z.object({ code: z.string().optional(), message: z.string() })])
    .optional(),
  comment,
});

/** Strict, since a key whose `tenant` or `expiresAt` was misspelt would have more than was meant. */
export const KeyRequest = z.strictObject({
  id: z.string().regex(/^[\w.@-]{1,64}$/, "must be 1 to 64 letters, digits or _ . @ -"),
  grants: z.array(z.string()),
  tenant: z.string().optional(),
  attributes: z.looseObject({}).optional(),
  expiresAt: z.iso.datetime({ offset: true }).optional(),
});

export const Rotation = z.strictObject({
  /** How long the value that is replaced still works: at most 30 days, and by default not at all. */
  overlapSeconds: z
    .int()
    .min(0)
    .max(30 * 24 * 60 * 60)
    .optional(),
});

const token = z
  .string()
  .trim()
  .max(16_384)
  .regex(/^[ -~]+$/, "expected one line of plain ASCII");

export const ConnectionTokens = z.object({
  token,
  refreshToken: token.optional(),
  expiresAt: z.iso.datetime({ offset: true }).optional(),
});

/** Of a search for tools. */
export const MAX_QUERY_CHARS = 2000;

/** What the AI SDK's `useChat` sends. `id` is the session's. */
export const UiChatRequest = z.looseObject({
  id: z.string().meta(ID_SCHEMA),
  messages: z
    .array(
      z.looseObject({
        id: z.string(),
        role: z.enum(["user", "assistant", "system"]),
        parts: z.array(z.looseObject({ type: z.string(), text: z.string().optional() })),
      }),
    )
    .min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: z.string().optional(),
  context: z.unknown().optional(),
});
