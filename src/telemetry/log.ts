import { ApiError } from "../api/errors.ts";
import type { Call, Run } from "../api/types.ts";
import { type Env, settingOf } from "../util/env.ts";
import { withoutQuotes } from "./quotes.ts";

export type LogFields = Record<string, string | number | undefined>;

/** One structured line. Its fields are IDs, names and numbers: never an input or an output. */
export function logLine(fields: LogFields & { event: string }): void {
  console.log(JSON.stringify(fields));
}

export function logCall(call: Call, caller: string, startedAt: number): void {
  const { callId, tool, status, sessionId, runId, traceId } = call;
  const code = (call.error ?? call.outputError)?.code;
  const ms = Date.now() - startedAt;
  logLine({ event: "call", callId, tool, status, code, caller, sessionId, runId, traceId, ms });
}

export function logRun(run: Run, caller: string, startedAt: number): void {
  const { sessionId, runId, traceId, agent, status, error, usage } = run;
  const ids = { sessionId, runId, traceId };
  const ms = Date.now() - startedAt;
  logLine({ event: "run", ...ids, agent, status, code: error?.code, caller, ...usage, ms });
}

/** Logs an exception whose text the caller must not see. `given` is the data that the code had. */
export function logException(error: unknown, env: Env, fields: LogFields, given?: unknown): void {
  const safe = withoutQuotes(redact(hideSecrets(stackOf(error)), env, /./), given);
  console.error(JSON.stringify({ event: "exception", ...fields, error: safe }));
}

export function stackOf(error: unknown): string {
  return error instanceof Error ? (error.stack ?? error.message) : String(error);
}

/** What the caller is told of an exception. One that is not meant for it is logged instead. */
export function publicError(error: unknown, env: Env, fields: LogFields): ApiError {
  if (error instanceof ApiError) return error;
  logException(error, env, fields);
  const message = "The request failed unexpectedly. The Worker's log has the cause.";
  return new ApiError("internal", message);
}

/** Replaces the value of each variable whose name matches with that name. */
export function redact(
  text: string,
  env: Env,
  names = /KEY|TOKEN|SECRET|PASS|CREDENTIAL/i,
): string {
  return Object.keys(env).reduce((result, name) => {
    const value = names.test(name) && settingOf(env, name);
    return value && value.length >= 8 ? result.replaceAll(value, () => `[${name}]`) : result;
  }, text);
}

/** Every callback's secret begins so, and is thus known wherever another service repeats it. */
export const CALLBACK_MARK = "ca11bacc5ec2e700";

const CALLBACK_SECRET = new RegExp(`${CALLBACK_MARK}[0-9a-f]*`, "g");

/** Hides the secret of any call's callbacks, and `secrets`, which are not variables either. */
export function hideSecrets(text: string, secrets: readonly string[] = []): string {
  const hidden = text.includes(CALLBACK_MARK) ? text.replace(CALLBACK_SECRET, "[secret]") : text;
  return secrets.reduce((result, secret) => result.replaceAll(secret, "[secret]"), hidden);
}
