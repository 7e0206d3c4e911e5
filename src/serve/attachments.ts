// Reached as `z.core`, this would bring all of zod's locales into the bundle.
import { isValidBase64 } from "zod/v4/core";
import type { Part } from "../api/types.ts";

const DATA_URL = /^data:([\w.+-]+\/[\w.+-]+)(?:;[^;,]+){0,4}?;base64,/i;
/** "%PDF-" in base64. */
const PDF_START = "JVBERi";

/**
 * A chat client's image or PDF, or nothing if it is neither. Clients mislabel them, so `kind` counts
 * only for a link, and otherwise the data decides.
 */
export function attachmentOf(
  url: string,
  kind: "image" | "file",
  name?: string | null,
): Part | undefined {
  const pdf = { type: "file", mimeType: "application/pdf", filename: name?.slice(0, 255) } as const;
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) {
    return kind === "image" ? { type: "image", url } : { ...pdf, url };
  }
  const [head = "", mimeType = ""] = DATA_URL.exec(url) ?? [];
  const data = url.slice(head.length).replace(/\s+/g, "");
  if (!data || !isValidBase64(data)) return undefined;
  if (/^image\//i.test(mimeType)) return { type: "image", mimeType, data };
  const isPdf = mimeType.toLowerCase() === pdf.mimeType || data.startsWith(PDF_START);
  return isPdf ? { ...pdf, data } : undefined;
}
