// Holds a tool's output to its schema, to JSON and to the limits.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { BLOCK, Content } from "../catalog/content.ts";
import { isDeeperThan } from "../util/json.ts";
import { within } from "../util/time.ts";
import { type Invocation, timeoutOf } from "./invocation.ts";
import { type Outcome, withoutOutput } from "./outcome.ts";

/** Far deeper than real data, and shallow enough for every recursive reader. */
const MAX_DEPTH = 500;

const OPAQUE = [Map, Set, Promise, Response, ArrayBuffer, Blob, ReadableStream];

const BLOCKS = z.array(BLOCK);

export async function checkOutput(call: Invocation, value: unknown): Promise<Outcome> {
  const schema = call.tool.output;
  if (!schema) return asJson(call, value);
  const rich = value instanceof Content;
  try {
    const given = rich ? value.metadata : value;
    const checked = await within(timeoutOf(call), schema.check(given ?? null));
    if (checked.problems !== undefined) return invalid(call, checked.problems);
    return asJson(call, rich ? new Content(value.content, checked.value) : checked.value);
  } catch {
    return invalid(call, "it could not be checked");
  }
}

/** A copy that is plain JSON, so that what is answered is exactly what is stored. */
export function asJson(call: Invocation, value: unknown): Outcome {
  const rich = value instanceof Content;
  const blocks = rich ? BLOCKS.safeParse(value.content) : undefined;
  if (blocks?.error) {
    return invalid(
      call,
      `a content block is wrong: ${z.prettifyError(blocks.error).slice(0, 500)}`,
    );
  }
  let json: string;
  try {
    json =
      JSON.stringify(blocks ? { ...(value as Content), content: blocks.data } : value) ?? "null";
  } catch {
    return invalid(call, "it is not JSON");
  }
  const { outputBytes } = call.limits;
  // No character takes more than three bytes, so most outputs need no counting.
  if (json.length * 3 > outputBytes && Buffer.byteLength(json) > outputBytes) {
    const message = `The output is larger than the limit of ${outputBytes} bytes.`;
    return withoutOutput(call.tool.effect, { code: "output_too_large", message });
  }
  if (isDeeperThan(json, MAX_DEPTH)) {
    return invalid(call, `it is nested more than ${MAX_DEPTH} levels deep`);
  }
  const emptied = json.includes("{}") && emptiedByJson(value);
  if (emptied) return invalid(call, `JSON cannot hold a ${emptied}`);
  const output: unknown = JSON.parse(json);
  return rich ? { status: "ok", output, outputType: "content" } : { status: "ok", output };
}

/** The kind of the first value, such as a Map, that `JSON.stringify` turns into `{}`. */
function emptiedByJson(value: unknown): string | undefined {
  let kind: string | undefined;
  JSON.stringify(value, (_key, member: unknown) => {
    kind ??= OPAQUE.find((type) => member instanceof type)?.name;
    return member;
  });
  return kind;
}

function invalid({ tool }: Invocation, problem: string): Outcome {
  const message = `The output of ${tool.name} is invalid: ${problem}`;
  return withoutOutput(tool.effect, { code: "invalid_output", message });
}
