import { describeNextPage } from "../api/next-page.ts";
import type { Failure, JsonSchema, ToolInfo, ToolList } from "../api/types.ts";
import { LossyJsonError, parseExact } from "../util/json.ts";
import { type CallOptions, callTool } from "./calls.ts";
import { callFailure, ToolpostError } from "./error.ts";
import type { Abortable, Transport } from "./transport.ts";

/** A tool for an agent loop that runs elsewhere. */
export interface LoopTool {
  /** A name that models accept: `orders_refund`. */
  name: string;
  description: string;
  parameters: JsonSchema;
  /**
   * Takes the model's arguments, decoded or as JSON text, and gives the text to show the model:
   * the output, or `{ "error": { code, message } }`. Only an abort makes it throw.
   */
  execute(input: unknown, options?: Abortable): Promise<string>;
}

type Described = { function: Omit<LoopTool, "execute"> };

export type ToolsetOptions = Omit<CallOptions, "idempotencyKey">;

export async function toolset(
  transport: Transport,
  { sessionId, signal }: ToolsetOptions = {},
): Promise<LoopTool[]> {
  // The second list words each tool for a model, and only the first has its effect.
  const [{ tools }, functions] = await Promise.all([
    transport.json<ToolList>({ path: ["tools"], signal }),
    transport.json<Described[]>({ path: ["tools"], query: { format: "openai" }, signal }),
  ]);
  const described = new Map(functions.map((entry) => [entry.function.name, entry.function]));
  return Object.values(tools).map((tool) => {
    const { description, parameters } = described.get(tool.alias) ?? tool;
    return {
      name: tool.alias,
      description,
      parameters,
      execute: (input, options) => execute(transport, tool, input, { ...options, sessionId }),
    };
  });
}

async function execute(
  transport: Transport,
  { name, effect }: ToolInfo,
  input: unknown,
  { sessionId, signal }: ToolsetOptions,
): Promise<string> {
  try {
    const decoded = typeof input === "string" ? parseExact(input.trim() || "{}") : input;
    const call = await callTool(transport, name, decoded, { sessionId, signal });
    const failure = callFailure(call);
    if (failure) return failed(failure);
    if (call.outputError) return `The call succeeded, with no output: ${call.outputError.message}`;
    const shown =
      typeof call.output === "string" ? call.output : JSON.stringify(call.output ?? null);
    return call.nextPage ? `${describeNextPage(call.nextPage)}\n${shown}` : shown;
  } catch (error) {
    if (error instanceof LossyJsonError)
      return failed({ code: "invalid_input", message: error.message });
    if (error instanceof SyntaxError) {
      return failed({ code: "invalid_json", message: `The arguments are not JSON: ${error}` });
    }
    if (!(error instanceof ToolpostError)) throw error;
    if (effect === "read" || (error.status ?? 500) < 500) return failed(error);
    const message = `The call may or may not have taken effect. Do not repeat it. ${error.message}`;
    return failed({ code: "unknown", message });
  }
}

function failed({ code, message }: Failure): string {
  return JSON.stringify({ error: { code, message } });
}
