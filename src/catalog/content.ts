import type { ContentBlock } from "@modelcontextprotocol/server";
import * as z from "zod";
import type { Call } from "../api/types.ts";

export type { ContentBlock };

/** What `content()` returns. A class, so that no JSON value can be mistaken for one. */
export class Content<Metadata = unknown> {
  readonly content: ContentBlock[];
  readonly metadata: Metadata | undefined;

  constructor(blocks: ContentBlock[], metadata?: Metadata) {
    this.content = blocks;
    this.metadata = metadata;
  }
}

/**
 * A result made of MCP blocks (text, image, audio, resources), which is what a model sees.
 * `metadata` is JSON for programs; the tool's `output` schema, if any, describes it.
 *
 * @example content([{ type: "image", mimeType: "image/png", data }], { width: 640 })
 */
export function content<Metadata = undefined>(
  blocks: ContentBlock[],
  metadata?: Metadata,
): Content<Metadata> {
  return new Content(blocks, metadata);
}

type ReplyFields = Pick<Call, "output" | "nextPage" | "outputError">;

/** What one of Toolpost's own tools returns to say that its output goes on, or cannot be given. */
export class Reply {
  readonly fields: ReplyFields;

  constructor(fields: ReplyFields) {
    this.fields = fields;
  }
}

const base64 = z.string().refine((text) => {
  try {
    atob(text);
    return true;
  } catch {
    return false;
  }
}, "expected bare base64");

const _meta = z.looseObject({}).optional();
const annotations = z.object({
  audience: z.array(z.enum(["user", "assistant"])).optional(),
  priority: z.number().min(0).max(1).optional(),
  lastModified: z.iso.datetime({ offset: true }).optional(),
});
const common = { annotations: annotations.optional(), _meta };
const located = { uri: z.string(), mimeType: z.string().optional(), _meta };

/** A content block that MCP clients accept. They throw away a whole result that has any other. */
export const BLOCK = z.discriminatedUnion("type", [
  z.object({ ...common, type: z.literal("text"), text: z.string() }),
  z.object({ ...common, type: z.enum(["image", "audio"]), data: base64, mimeType: z.string() }),
  z.object({
    ...common,
    ...located,
    type: z.literal("resource_link"),
    name: z.string(),
    title: z.string().optional(),
    description: z.string().optional(),
    size: z.number().optional(),
    icons: z.array(z.looseObject({ src: z.string() })).optional(),
  }),
  z.object({
    ...common,
    type: z.literal("resource"),
    resource: z.union([
      z.object({ ...located, text: z.string() }),
      z.object({ ...located, blob: base64 }),
    ]),
  }),
]);
