import { randomBytes } from "node:crypto";
import * as z from "zod";
import { GRANT_FORMS, isGrant, KEY_ID } from "../../auth/grants.ts";
import { sha256 } from "../../util/hash.ts";
import { devVarsPath, readVars, setVar } from "../dev-vars.ts";
import { checked, parseJson } from "../files.ts";
import { note, print, table } from "../output.ts";

interface Options {
  file?: string;
  json?: boolean;
}

const MAX_SECRET_BYTES = 5 * 1024;

const Keys = z.array(
  z.looseObject({ id: z.string(), sha256: z.string(), grants: z.array(z.string()) }),
);
type Keys = z.infer<typeof Keys>;

export async function createKey(id: string, options: Options & { grant: string[] }): Promise<void> {
  if (!KEY_ID.test(id)) {
    throw new Error(`An ID is 1 to 64 letters, digits or _ . @ -, and not "admin" or "anonymous".`);
  }
  const grants = [...new Set(options.grant.flatMap((list) => list.match(/[^\s,]+/g) ?? [""]))];
  const bad = grants.find((grant) => !isGrant(grant));
  if (bad !== undefined) {
    throw new Error(`"${bad}" is not a grant. Use ${GRANT_FORMS}. A shell needs * in quotes.`);
  }
  const keys = await readKeys(options);
  if (keys.some((key) => key.id === id)) throw new Error(`There is already a key "${id}".`);

  const key = randomBytes(32).toString("hex");
  const value = secretOf([...keys, { id, sha256: sha256(key), grants }]);
  if (Buffer.byteLength(value) > MAX_SECRET_BYTES) {
    throw new Error("API_KEYS would pass Cloudflare's 5 KB for a secret. Remove a key first.");
  }
  await setVar(pathOf(options), "API_KEYS", value);
  print(options, { id, key, grants, API_KEYS: value }, key);
  note(`That is the key for "${id}". Only its hash is kept, so copy it now.`);
  noteNextSteps(options);
}

export async function listKeys(options: Options): Promise<void> {
  const keys = (await readKeys(options)).map(({ id, grants }) => ({ id, grants }));
  const rows = keys.map(({ id, grants }) => [id, grants.join(" ")]);
  print(options, { keys }, table(rows) || `There are no keys in ${pathOf(options)}.`);
}

export async function removeKey(id: string, options: Options): Promise<void> {
  const keys = await readKeys(options);
  if (!keys.some((key) => key.id === id)) throw new Error(`There is no key "${id}".`);
  const value = secretOf(keys.filter((key) => key.id !== id));
  await setVar(pathOf(options), "API_KEYS", value);
  print(options, { id, API_KEYS: value }, `Removed "${id}".`);
  noteNextSteps(options);
}

export async function printValue(options: Options): Promise<void> {
  // An empty list, uploaded from the wrong folder, would revoke every key.
  if (!(await readVars(pathOf(options))).API_KEYS) {
    throw new Error(`${pathOf(options)} has no API_KEYS. Create a key first.`);
  }
  const keys = await readKeys(options);
  print(options, keys, secretOf(keys));
}

function pathOf({ file }: Options): string {
  return file ?? devVarsPath(".");
}

async function readKeys(options: Options): Promise<Keys> {
  const source = `API_KEYS in ${pathOf(options)}`;
  const { API_KEYS } = await readVars(pathOf(options));
  return checked(source, Keys, parseJson(API_KEYS?.trim() || "[]", source));
}

/** JSON that can stand between single quotes. */
function secretOf(keys: Keys): string {
  return JSON.stringify(keys).replaceAll("'", String.raw`\u0027`);
}

function noteNextSteps({ file }: Options): void {
  const value = `npm run -s toolpost -- keys value${file ? ` --file ${JSON.stringify(file)}` : ""}`;
  if (!file) note("The local Worker follows once you restart `npm run dev`.");
  note(`A deployed Worker follows once you run:\n  ${value} | npx wrangler secret put API_KEYS`);
}
