import { Buffer } from "node:buffer";
import { weigh } from "../util/weigh.ts";
import { ApiError } from "./errors.ts";

/** A page ends early once it weighs this much, so that it always fits in memory. */
const PAGE_BYTES = 4 * 1024 * 1024;

export interface PageRequest {
  limit: number;
  cursor?: string;
}

type Place = (string | number)[];

export interface Pager<Item> {
  items: Item[];
  /** What they weigh. */
  bytes: number;
  /** The place of the first item that did not fit. */
  nextCursor?: string;
  /** Takes the item if there is room. `size` defaults to what it weighs. */
  offer(place: Place, read: () => Item, size?: number): void;
}

export function createPager<Item>(limit: number): Pager<Item> {
  const pager: Pager<Item> = {
    items: [],
    bytes: 0,
    offer(place, read, size) {
      if (pager.items.length >= limit || pager.bytes >= PAGE_BYTES) {
        pager.nextCursor ??= encodeCursor(place);
        return;
      }
      const item = read();
      pager.bytes += size ?? weigh(item);
      pager.items.push(item);
    },
  };
  return pager;
}

export function encodeCursor(place: Place): string {
  return Buffer.from(JSON.stringify(place)).toString("base64url");
}

export function decodeCursor<P extends Place>(
  cursor: string | undefined,
  types: ("string" | "number")[],
): P | undefined {
  if (!cursor) return undefined;
  const fits = (member: unknown, type: string): boolean =>
    type === "number" ? Number.isSafeInteger(member) : typeof member === "string";
  try {
    const place = JSON.parse(Buffer.from(cursor, "base64url").toString());
    if (types.every((type, index) => fits(place[index], type))) return place;
  } catch {}
  throw new ApiError("invalid_request", "cursor must be the nextCursor of an earlier page.");
}
