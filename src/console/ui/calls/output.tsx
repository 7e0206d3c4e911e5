import type { ContentBlock } from "@modelcontextprotocol/server";
import type { VNode } from "preact";
import type { Call, Failure, Part, Progress } from "../../../api/types.ts";
import { Code, JsonCode } from "../parts/code.tsx";
import { howStopped, Notice } from "../parts/states.tsx";

type Block = ContentBlock | Part;

function BlockView({ block }: { block: Block }): VNode {
  if (block.type === "text") return <Code text={block.text} what="text" />;
  if (block.type === "file") return <Code text={block.filename ?? "A PDF"} what="file name" />;
  if (block.type === "image" && "url" in block)
    return <Code text={block.url} what="image address" />;
  if (block.type !== "image" && block.type !== "audio")
    return <JsonCode value={block} what="resource" />;
  const src = `data:${block.mimeType};base64,${block.data}`;
  if (block.type === "image")
    return <img class="media" src={src} alt={`Content of type ${block.mimeType}`} />;
  // biome-ignore lint/a11y/useMediaCaption: a tool's audio comes without captions
  return <audio controls src={src} />;
}

export function Blocks({ blocks }: { blocks: Block[] }): VNode {
  return (
    <>
      {blocks.map((block, index) => (
        <BlockView key={index} block={block} />
      ))}
    </>
  );
}

/** What a person wrote, with its files. */
export function Said({ content }: { content: string | Part[] }): VNode {
  const parts: Part[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return (
    <>
      {parts.map((part, index) =>
        part.type === "text" ? part.text : <BlockView key={index} block={part} />,
      )}
    </>
  );
}

export function FailureNotice(props: {
  failure: Failure;
  tone?: "bad" | "odd" | "warn" | "plain";
}): VNode {
  return (
    <Notice tone={props.tone ?? "bad"}>
      <code>{props.failure.code}</code> <span class="verbatim">{props.failure.message}</span>
    </Notice>
  );
}

/** What a call gave: its output, or why there is none. */
export function Output({ call }: { call: Call }): VNode | null {
  if (call.error) {
    const tone = call.status === "unknown" ? "odd" : howStopped(call.error.code) ? "plain" : "bad";
    return <FailureNotice failure={call.error} tone={tone} />;
  }
  if (call.outputError) return <FailureNotice failure={call.outputError} tone="warn" />;
  if (call.output === undefined) return null;
  if (call.outputType !== "content") return <JsonCode value={call.output} what="output" />;
  const { content, metadata } = call.output as { content: Block[]; metadata?: unknown };
  return (
    <>
      <Blocks blocks={content} />
      {metadata !== undefined && <JsonCode value={metadata} what="metadata" />}
    </>
  );
}

export function ProgressBar({ progress, total, message }: Progress): VNode {
  return (
    <label class="progress hint">
      <progress value={total ? progress : undefined} max={total} />
      {message ?? (total ? `${progress} of ${total}` : progress)}
    </label>
  );
}
