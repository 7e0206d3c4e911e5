import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as z from "zod";
import { detailsOf } from "../../auth/custom.ts";
import { GRANT_FORMS, isGrant, KEY_ID } from "../../auth/grants.ts";
import { sha256 } from "../../util/hash.ts";
import { devVarsPath, readVars, setVar } from "../dev-vars.ts";
import { checked, parseJson, wranglerBin } from "../files.ts";
import { commandLine } from "../invocation.ts";
import { keyRequest, type NewKeyOptions } from "../operate/keys.ts";
import { note, print, table } from "../output.ts";

interface Options {
  file?: string;
  json?: boolean;
  tenant?: string;
}

const PRODUCTION_FILE = "production.keys";
const MAX_SECRET_BYTES = 5 * 1024;

const Keys = z.array(
  z.looseObject({
    id: z.string(),
    sha256: z.string(),
    grants: z.array(z.string()),
    tenant: z.string().nullish(),
  }),
);
type Keys = z.infer<typeof Keys>;

export async function createKey(id: string, options: Options & NewKeyOptions): Promise<void> {
  if (!KEY_ID.test(id)) {
    throw new Error(`An ID is 1 to 64 letters, digits or _ . @ -, and not "admin" or "anonymous".`);
  }
  const { grants, expiresAt, ...request } = await keyRequest(id, options);
  if (expiresAt !== undefined) throw new Error("Only a key that is made with --url can expire.");
  const details = detailsOf(request, (problem) => new Error(`The key ${problem}.`));
  const bad = grants.find((grant) => !isGrant(grant));
  if (bad !== undefined) {
    throw new Error(`"${bad}" is not a grant. Use ${GRANT_FORMS}. A shell needs * in quotes.`);
  }
  const keys = await readKeys(options);
  if (keys.some((key) => key.id === id)) throw new Error(`There is already a key "${id}".`);

  const key = randomBytes(32).toString("hex");
  const value = secretOf([...keys, { id, sha256: sha256(key), grants, ...details }]);
  if (Buffer.byteLength(value) > MAX_SECRET_BYTES) {
    throw new Error(
      "API_KEYS would pass Cloudflare's 5 KB for a secret. Make more keys with --url.",
    );
  }
  await setVar(pathOf(options), "API_KEYS", value);
  print(options, { id, key, grants, ...details, API_KEYS: value }, key);
  note(`That is the key for "${id}". Only its hash is kept, so copy it now.`);
  noteNextSteps(options);
}

export async function listKeys(options: Options): Promise<void> {
  const keys = (await keysInTenant(options)).map(({ id, grants, tenant }) => ({
    id,
    grants,
    tenant,
  }));
  const rows = keys.map(({ id, grants, tenant }) => [
    tenant ? `${id} in ${tenant}` : id,
    grants.join(" "),
  ]);
  print(options, { keys }, table(rows) || `There are no keys in ${pathOf(options)}.`);
}

export async function removeKey(id: string, options: Options): Promise<void> {
  const keys = await readKeys(options);
  if (!(await keysInTenant(options)).some((key) => key.id === id))
    throw new Error(`There is no key "${id}".`);
  const value = secretOf(keys.filter((key) => key.id !== id));
  await setVar(pathOf(options), "API_KEYS", value);
  print(options, { id, API_KEYS: value }, `Removed "${id}".`);
  noteNextSteps(options);
}

export async function printValue({ file = PRODUCTION_FILE, json }: Options): Promise<void> {
  const keys = await keysToDeploy(file);
  print({ json }, keys, secretOf(keys));
}

/**
 * Sets the deployed Worker's API_KEYS. A shell pipe into `wrangler secret put` cannot do that
 * safely: if the first command fails, wrangler uploads an empty secret, which revokes every key.
 */
export async function uploadKeys(
  wranglerArgs: string[],
  { file = PRODUCTION_FILE, replace }: { file?: string; replace?: boolean },
): Promise<void> {
  const keys = await keysToDeploy(file);
  const secret = (args: string[], input = ""): string => {
    const command = [wranglerBin(), "secret", ...args, ...wranglerArgs];
    const { status, stdout } = spawnSync(process.execPath, command, {
      input,
      encoding: "utf8",
      stdio: ["pipe", "pipe", "inherit"],
    });
    if (status !== 0) throw new Error(`\`wrangler secret ${args[0]}\` failed.\n${stdout}`);
    return stdout;
  };

  // Cloudflare never shows a secret again, so keys that came from elsewhere would be lost for good.
  const isFirstUpload = !(await readVars(file)).UPLOADED;
  if (isFirstUpload && !replace && secret(["list"]).includes('"API_KEYS"')) {
    throw new Error(
      `The Worker already has API_KEYS, and ${file} has not been uploaded before. ` +
        "Make sure that it lists every key that should stay, then add --replace.",
    );
  }
  secret(["put", "API_KEYS"], secretOf(keys));
  await setVar(file, "UPLOADED", "true");
  note(`The Worker's keys are now: ${keys.map(({ id }) => id).join(", ") || "none"}.`);
}

async function keysToDeploy(file: string): Promise<Keys> {
  if ((await readVars(file)).API_KEYS) return readKeys({ file });
  throw new Error(
    `${file} has no API_KEYS. A deployed Worker's keys are kept apart from the local ones: ` +
      `make them with \`keys create --file ${file}\`, and send them with \`keys upload\`.`,
  );
}

function pathOf({ file }: Options): string {
  return file ?? devVarsPath(".");
}

async function readKeys(options: Options): Promise<Keys> {
  const source = `API_KEYS in ${pathOf(options)}`;
  const { API_KEYS } = await readVars(pathOf(options));
  return checked(source, Keys, parseJson(API_KEYS?.trim() || "[]", source));
}

async function keysInTenant(options: Options): Promise<Keys> {
  const { tenant } = options;
  return (await readKeys(options)).filter(
    (key) => tenant === undefined || (key.tenant ?? "") === tenant,
  );
}

/** JSON that can stand between single quotes. */
function secretOf(keys: Keys): string {
  return JSON.stringify(keys).replaceAll("'", String.raw`\u0027`);
}

function noteNextSteps({ file }: Options): void {
  const upload = `keys upload${file === PRODUCTION_FILE ? "" : ` --file ${JSON.stringify(file)}`}`;
  note(
    file
      ? `The deployed Worker follows once you run: ${commandLine(upload)}`
      : `Restart the local Worker to apply this. For a deployed Worker, use --url.`,
  );
}
