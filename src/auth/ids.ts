// The IDs of callers that are not in `API_KEYS`. They are part of the stored format.

import querystring from "node:querystring";

/** `jwt:acme/123`. Neither part holds a slash, since both are escaped. */
const WITH_TENANT = /^([a-z]+\d*):([\w.!~*'()%-]+)\/([^/]+)$/;

/** Follows the source in the ID of a caller who has no tenant, but whose name reads as if it had. */
const NO_TENANT = "-";

/** No two callers get the same ID. `subject` is the name that `source` knows the caller by. */
export function callerId(source: string, subject: string, tenant?: string): string {
  if (tenant === undefined) return withoutTenant(`${source}:${subject}`);
  return `${source}:${encodeURIComponent(tenant)}/${subject.replace(/[%/]/g, encodeURIComponent)}`;
}

/** The ID of a caller with no tenant, from the one that format 1 gave it. Safe to repeat. */
export function withoutTenant(id: string): string {
  return WITH_TENANT.test(id) ? id.replace(":", `${NO_TENANT}:`) : id;
}

/** What `callerId` was given. An `API_KEYS` ID has no source, and never says its tenant. */
export function partsOf(id: string): { subject: string; tenant?: string } {
  const [, , tenant, subject] = WITH_TENANT.exec(id) ?? [];
  if (!tenant || !subject) return { subject: id.slice(id.indexOf(":") + 1) };
  // Unlike `decodeURIComponent`, this takes any text, and a request may name any owner.
  return { subject: querystring.unescape(subject), tenant: querystring.unescape(tenant) };
}

/** Whether it reads as an ID in which `callerId` has escaped something. */
export function hasEscapes(id: string): boolean {
  const [, , tenant = "", subject = ""] = WITH_TENANT.exec(id) ?? [];
  return tenant.includes("%") || /%25|%2F/.test(subject);
}

/** What a caller's objects are named for. Those of format 1 keep their names. */
export function storedName(id: string): string | string[] {
  return WITH_TENANT.test(id) ? ["tenant", id] : id.replace(/^([a-z]+\d*)-:/, "$1:");
}
