import type { KeyInfo, KeyRequest, NewKey, Page, Rotation } from "../api/types.ts";
import type { PageOptions } from "./session.ts";
import type { Transport } from "./transport.ts";

/** For an operator: whose keys are meant. */
interface InTenant {
  tenant?: string;
}

export interface KeysClient {
  /** The answer's `key` is never shown again. */
  create(key: KeyRequest): Promise<NewKey>;
  list(page?: PageOptions & InTenant): Promise<Page<"keys", KeyInfo>>;
  /** Gives the key a new value. It stays the same caller. */
  rotate(id: string, options?: Rotation & InTenant): Promise<NewKey>;
  delete(id: string, options?: InTenant): Promise<void>;
}

export function keysClient({ json }: Transport): KeysClient {
  return {
    create: (body) => json({ path: ["keys"], body }),
    list: ({ signal, ...query } = {}) => json({ path: ["keys"], query, signal }),
    rotate: (id, { tenant, ...body } = {}) =>
      json({ path: ["keys", id, "rotate"], query: { tenant }, body }),
    delete: (id, query) => json({ method: "DELETE", path: ["keys", id], query: { ...query } }),
  };
}
