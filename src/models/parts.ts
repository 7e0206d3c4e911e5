import type { FilePart, ImagePart, Part } from "../api/types.ts";

export type Content = string | Part[];
export type Attachment = ImagePart | FilePart;

/** The formats of image that every provider reads. */
const READABLE = /^image\/(png|jpeg|gif|webp)$/;

/** What a model is shown in place of something that it cannot read. */
export function noteFor(part: Attachment): string {
  if (part.type === "image") return "[An image that you cannot see.]";
  return `[A file that you cannot read: ${filenameOf(part)}]`;
}

/** Content for a model that reads only text: a note stands where each image or file was. */
export function textOf(content: Content, note?: string): string {
  if (typeof content === "string") return content;
  return content
    .map((part) => (part.type === "text" ? part.text : (note ?? noteFor(part))))
    .join("\n");
}

export function partsOf(content: Content): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export function urlOf(part: Attachment): string {
  return "url" in part ? part.url : `data:${part.mimeType};base64,${part.data}`;
}

/** OpenAI refuses a file that has no name. */
export function filenameOf({ filename }: FilePart): string {
  return filename || "document.pdf";
}

export function isCommonFormat(part: Attachment): boolean {
  const plain = normalised(part);
  return plain.type === "file" || "url" in plain || READABLE.test(plain.mimeType);
}

/** Content as providers accept it: never blank, and a string unless it has something to show. */
export function acceptable(content: Content): Content {
  if (typeof content === "string") return content.trim() ? content : "(empty)";
  const parts = content
    .filter((part) => part.type !== "text" || part.text.trim())
    .map((part) => (part.type === "text" ? part : normalised(part)));
  return parts.some(({ type }) => type !== "text") ? parts : acceptable(textOf(parts));
}

function normalised(part: Attachment): Attachment {
  if (part.type === "file") return part;
  if ("url" in part) {
    const [head, mimeType] = /^data:([^;,]+);base64,/.exec(part.url) ?? [];
    if (!head || !mimeType) return part;
    return normalised({ type: "image", mimeType, data: part.url.slice(head.length) });
  }
  return { ...part, mimeType: part.mimeType.toLowerCase().replace("/jpg", "/jpeg") };
}
