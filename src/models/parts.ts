import type { ImagePart, Part } from "../api.ts";

/** Content for a model that reads only text: a note stands where each image was. */
export function textOf(content: string | Part[], note = "[An image that you cannot see.]"): string {
  if (typeof content === "string") return content;
  return content.map((part) => (part.type === "text" ? part.text : note)).join("\n");
}

export function urlOf(image: ImagePart): string {
  return "url" in image ? image.url : `data:${image.mimeType};base64,${image.data}`;
}
