// Getting a prompt, reading a resource and completing an argument, for HTTP and MCP alike.
import type {
  CompleteResult,
  GetPromptResult,
  InputRequiredResult,
  ReadResourceResult,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { ApiError } from "../api/errors.ts";
import { BLOCK } from "../catalog/content.ts";
import type { CatalogPrompt, Material } from "../catalog/material.ts";
import { isObject, parseOr } from "../util/json.ts";
import { consult, type Reader } from "./consult.ts";
import type { Shelf } from "./shelf.ts";

const MESSAGES = z.array(z.object({ role: z.enum(["user", "assistant"]), content: BLOCK }));

/** The most that MCP allows in one answer. */
const MAX_COMPLETIONS = 100;

type Strings = Record<string, string>;

export function getPrompt(
  shelf: Shelf,
  reader: Reader,
  name: string,
  given: Strings = {},
): Promise<GetPromptResult | InputRequiredResult> {
  const prompt = shelf.prompt(reader.caller, name);
  const { description } = prompt.definition;
  return consult(prompt, shelf.limits, reader, async (ctx) => {
    const input = await prompt.input.check(decodeArguments(prompt, given));
    if (input.problems !== undefined) {
      throw new ApiError(
        "invalid_input",
        `Invalid arguments for ${prompt.name}: ${input.problems}`,
      );
    }
    const answer = await prompt.definition.get(input.value as never, ctx);
    if (isObject(answer) && answer.resultType === "input_required") {
      if (ctx.mcp) return answer as InputRequiredResult;
      throw new ApiError("invalid_request", `${prompt.name} asks for input, so get it over MCP.`);
    }
    const messages =
      typeof answer === "string"
        ? [{ role: "user", content: { type: "text", text: answer } }]
        : answer;
    const { data, error } = MESSAGES.safeParse(messages);
    if (data) return { description, messages: data };
    throw new ApiError("invalid_output", `${prompt.name} is invalid: ${z.prettifyError(error)}`);
  });
}

/** Arguments arrive as text from a form, where an optional field that was skipped is empty. */
function decodeArguments(prompt: CatalogPrompt, given: Strings): Record<string, unknown> {
  const isSkipped = (name: string): boolean =>
    given[name] === "" && prompt.arguments.some((known) => known.name === name && !known.required);
  return Object.fromEntries(
    Object.entries(given)
      .filter(([name]) => !isSkipped(name))
      .map(([name, text]) => [name, prompt.encoded.has(name) ? parseOr(text, text) : text]),
  );
}

export function readResource(
  shelf: Shelf,
  reader: Reader,
  uri: string,
): Promise<ReadResourceResult> {
  const resource = shelf.resource(reader.caller, uri);
  const { definition } = resource;
  return consult(resource, shelf.limits, reader, async (ctx) => {
    const variables = resource.match(uri);
    const value = variables && (await definition.read(variables, ctx));
    if (value === undefined || value === null) {
      throw new ApiError("not_found", `There is no resource at ${uri}.`);
    }
    const { mimeType, ...body } = await encode(value);
    return { contents: [{ uri, mimeType: definition.mimeType ?? mimeType, ...body }] };
  });
}

async function encode(
  value: unknown,
): Promise<{ mimeType: string } & ({ text: string } | { blob: string })> {
  if (typeof value === "string") return { mimeType: "text/plain", text: value };
  if (value instanceof Response)
    throw new Error("read returned a Response; return its text or bytes.");
  const isBytes = ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
  if (isBytes || value instanceof Blob || value instanceof ReadableStream) {
    const bytes = await new Response(value as BodyInit).bytes();
    return { mimeType: "application/octet-stream", blob: bytes.toBase64() };
  }
  return { mimeType: "application/json", text: JSON.stringify(value) };
}

export function complete(
  shelf: Shelf,
  reader: Reader,
  material: Material,
  { name, value: typed }: { name: string; value: string },
  others: Strings = {},
): Promise<CompleteResult> {
  const completer = material.completers.get(name) ?? [];
  return consult(material, shelf.limits, reader, async (ctx) => {
    const all =
      typeof completer === "function"
        ? await completer(typed, { ...ctx, arguments: others })
        : completer.filter((choice) => choice.toLowerCase().startsWith(typed.toLowerCase()));
    const values = all.slice(0, MAX_COMPLETIONS).map(String);
    return { completion: { values, total: all.length, hasMore: all.length > values.length } };
  });
}
