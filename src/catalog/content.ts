import type { ContentBlock } from "@modelcontextprotocol/server";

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
