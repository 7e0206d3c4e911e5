import { resolve } from "node:path";
import type { OpenApiLock } from "../../upstream/openapi/lock.ts";
import { pathFrom } from "../files.ts";
import { type AddressOptions, refuseCredentials, sourceFrom } from "../locks/source.ts";
import { isUrl } from "./document.ts";

export interface ApiOptions extends AddressOptions {
  document?: string;
}

/** What the user chose: the part of a lock that the document has no say in. */
export type ApiSource = Omit<OpenApiLock, "lockVersion" | "server" | "tools">;

/** Applies the command line to a source. */
export function apiSourceFrom(base: ApiSource, options: ApiOptions): ApiSource {
  const { document = base.openapi } = options;
  const url = URL.parse(document);
  if (isUrl(document) && (!url || url.username || url.password)) {
    throw new Error(
      "The document's URL must be valid and have no password. Download it, and import the file.",
    );
  }
  refuseCredentials(url?.searchParams ?? [], "Download the document, and import the file.");
  return {
    ...sourceFrom(base, options),
    openapi: isUrl(document) ? document : pathFrom(".", resolve(document)),
    ownUrl: options.url !== undefined || base.ownUrl,
  };
}
