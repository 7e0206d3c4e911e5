import type { ImagePart, Part } from "../api/types.ts";

export type Content = string | Part[];

const UNSEEN = "[An image that you cannot see.]";
/** The formats that every provider reads. */
const READABLE = /^image\/(png|jpeg|gif|webp)$/;

/** Content for a model that reads only text: a note stands where each image was. */
export function textOf(content: Content, note = UNSEEN): string {
  if (typeof content === "string") return content;
  return content.map((part) => (part.type === "text" ? part.text : note)).join("\n");
}

export function partsOf(content: Content): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export function urlOf(image: ImagePart): string {
  return "url" in image ? image.url : `data:${image.mimeType};base64,${image.data}`;
}

/** Content as providers accept it: never blank, and a string unless it has an image to show. */
export function acceptable(content: Content, takesImages: boolean): Content {
  if (typeof content === "string") return content.trim() ? content : "(empty)";
  const parts = content
    .filter((part) => part.type === "image" || part.text.trim())
    .map((part) => (part.type === "image" ? readable(part) : part));
  const showsImage = takesImages && parts.some(({ type }) => type === "image");
  return showsImage ? parts : acceptable(textOf(parts), false);
}

function readable(image: ImagePart): Part {
  if ("url" in image) {
    const [head, mimeType] = /^data:([^;,]+);base64,/.exec(image.url) ?? [];
    if (!head || !mimeType) return image;
    return readable({ type: "image", mimeType, data: image.url.slice(head.length) });
  }
  const mimeType = image.mimeType.toLowerCase().replace("/jpg", "/jpeg");
  return READABLE.test(mimeType) ? { ...image, mimeType } : { type: "text", text: UNSEEN };
}
