// Authenticated encryption of JSON. It is synchronous, so nothing can come between a read and a write.

import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";
const IV_BYTES = 12;
const TAG_BYTES = 16;

/** `key` is 64 hex digits. The result opens only with the same `purpose`. */
export function seal(value: unknown, key: string, purpose: string): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(CIPHER, Buffer.from(key, "hex"), iv).setAAD(Buffer.from(purpose));
  const body = [cipher.update(JSON.stringify(value), "utf8"), cipher.final()];
  return Buffer.concat([iv, ...body, cipher.getAuthTag()]).toString("base64");
}

/** Nothing if it was sealed with another key or purpose. */
export function unseal<T>(sealed: string, key: string, purpose: string): T | undefined {
  const bytes = Buffer.from(sealed, "base64");
  const cipher = createDecipheriv(CIPHER, Buffer.from(key, "hex"), bytes.subarray(0, IV_BYTES));
  cipher.setAAD(Buffer.from(purpose)).setAuthTag(bytes.subarray(-TAG_BYTES));
  try {
    const body = [cipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), cipher.final()];
    return JSON.parse(Buffer.concat(body).toString());
  } catch {
    return undefined;
  }
}
