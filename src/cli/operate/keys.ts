// `toolpost keys` against a running Worker.

import type { KeyInfo, KeyRequest, NewKey } from "../../api/types.ts";
import { paginate } from "../../client/index.ts";
import { note, print, table } from "../output.ts";
import { type Options as ClientOptions, jsonArgument, withClient } from "./connect.ts";

export interface Options extends ClientOptions {
  tenant?: string;
}

export interface NewKeyOptions {
  grant: string[];
  tenant?: string;
  attributes?: string;
  expires?: string;
}

/** The request that `keys create` was typed as. */
export async function keyRequest(id: string, options: NewKeyOptions): Promise<KeyRequest> {
  const { grant, tenant, expires } = options;
  return {
    id,
    grants: [...new Set(grant.flatMap((list) => list.match(/[^\s,]+/g) ?? [""]))],
    tenant,
    attributes: (await jsonArgument(options.attributes)) as KeyRequest["attributes"],
    expiresAt: expires?.replace(/^[\d-]{10}$/, "$&T00:00:00Z"),
  };
}

export async function createKey(id: string, options: Options & NewKeyOptions): Promise<void> {
  const request = await keyRequest(id, options);
  show(await withClient(options, (client) => client.keys.create(request)), options);
}

export async function rotateKey(id: string, options: Options & { overlap: string }): Promise<void> {
  if (!/^\d+$/.test(options.overlap)) throw new Error("--overlap is a whole number of seconds.");
  const rotation = { tenant: options.tenant, overlapSeconds: Number(options.overlap) };
  const made = await withClient(options, (client) => client.keys.rotate(id, rotation));
  show(made, options);
  if (made.overlapsUntil) note(`Its last value works until ${made.overlapsUntil}.`);
}

export async function listKeys(options: Options): Promise<void> {
  const { tenant } = options;
  const keys = await withClient(options, (client) =>
    Array.fromAsync(paginate("keys", (page) => client.keys.list({ ...page, tenant }))),
  );
  const row = ({ caller, expiresAt, grants }: KeyInfo): string[] => [
    caller,
    expiresAt ? `until ${expiresAt}` : "no expiry",
    grants.join(" "),
  ];
  print(options, { keys }, table(keys.map(row)) || "No key has been made by API.");
}

export async function removeKey(id: string, options: Options): Promise<void> {
  await withClient(options, (client) => client.keys.delete(id, { tenant: options.tenant }));
  print(options, { id }, `Removed "${id}". It stops working within 30 seconds.`);
}

function show(made: NewKey, options: Options): void {
  print(options, made, made.key);
  note(`That is the key for "${made.caller}". Only its hash is kept, so copy it now.`);
}
