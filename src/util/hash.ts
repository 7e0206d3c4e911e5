import { hash } from "node:crypto";
import { canonicalJson } from "./json.ts";

export function sha256(text: string): string {
  return hash("sha256", text);
}

/** 128 bits, in hex, that identify a JSON value. */
export function digestOf(value: unknown): string {
  return sha256(canonicalJson(value)).slice(0, 32);
}

/** Unused random digits. They are fetched in bulk, because each call to the platform costs CPU. */
let entropy = "";

export function randomHex(bytes: number): string {
  if (entropy.length < bytes * 2) entropy = crypto.getRandomValues(new Uint8Array(1024)).toHex();
  const hex = entropy.slice(0, bytes * 2);
  entropy = entropy.slice(bytes * 2);
  return hex;
}
