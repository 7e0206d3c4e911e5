import * as z from "zod";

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
