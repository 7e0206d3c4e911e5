import { Buffer } from "node:buffer";
import type {
  CompleteResult,
  GetPromptResult,
  InputRequiredResult,
  ReadResourceResult,
  ServerContext,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { ApiError } from "../api/errors.ts";
import { aliasOf } from "../api/names.ts";
import type { JsonObject } from "../api/types.ts";
import { type Caller, may } from "../auth/grants.ts";
import { type CallRuntime, hooksFor } from "../calls/invocation.ts";
import { baseContext, type Cancellable, runUserCode } from "../calls/user-code.ts";
import type { CatalogTool } from "../catalog/compile-tool.ts";
import { BLOCK } from "../catalog/content.ts";
import type { ReadContext, Scope } from "../catalog/context.ts";
import type { CatalogEntry } from "../catalog/entries/entry.ts";
import type { CatalogPrompt } from "../catalog/entries/prompt.ts";
import type { CatalogResource } from "../catalog/entries/resource.ts";
import { LibraryError } from "../catalog/tool.ts";
import { findTools } from "../search/find.ts";
import { isObject, stringifyExact } from "../util/json.ts";
import { parseEmbedded } from "../util/weigh.ts";
import { createViews, demand, lacking, type View } from "./access.ts";

const MESSAGES = z.array(z.object({ role: z.enum(["user", "assistant"]), content: BLOCK }));

/** The most that MCP allows in one answer. */
const MAX_COMPLETIONS = 100;

/** Bounds the work of matching templates. */
const MAX_URI_LENGTH = 4096;

type Strings = Record<string, string>;

/** Who is reading a prompt or a resource, and over what. */
export interface Reader extends Scope {
  meta?: JsonObject;
  connection?: Cancellable;
  mcp?: ServerContext;
}

/** What one URL serves, the whole catalog or one service: its lists, prompts and resources. */
export class Served {
  /** What a caller may use of it. */
  readonly view: (caller: Caller) => View;
  readonly hasPrompts: boolean;
  readonly hasResources: boolean;
  readonly #runtime: CallRuntime;
  readonly #service: string | undefined;
  /** Of two templates that fit a URI, the one that spells out more of it is meant, so it is first. */
  readonly #templates: CatalogResource[];

  constructor(runtime: CallRuntime, serviceName?: string) {
    const { services, prompts, resources } = runtime.catalog;
    const service = services.get(serviceName ?? "");
    if (serviceName !== undefined && !service) {
      throw new ApiError("not_found", `There is no service named "${serviceName}".`);
    }
    this.#runtime = runtime;
    this.#service = serviceName;
    this.view = createViews(runtime.catalog, service);
    const served = [...resources.values()].filter((entry) => this.#serves(entry.service));
    this.hasPrompts = prompts.values().some((entry) => this.#serves(entry.service));
    this.hasResources = served.length > 0;
    this.#templates = served.filter(isTemplate).sort((a, b) => fixedLength(b) - fixedLength(a));
  }

  #serves(service: string): boolean {
    return service === (this.#service ?? service);
  }

  /** A tool that the caller may call, by either form of its name. For any other, see `whyNoTool`. */
  findTool(caller: Caller, name: string): CatalogTool | undefined {
    const tool = this.#runtime.catalog.find(name);
    const isServed = tool && this.#serves(tool.definition.service.name);
    return isServed && may(caller, `call:${tool.name}`) ? tool : undefined;
  }

  /** The caller's tools that match a query best, best first. */
  searchTools(caller: Caller, asked: { query: string; limit: number }): Promise<CatalogTool[]> {
    const mayUse = ({ name }: CatalogTool): boolean => !!this.findTool(caller, name);
    return findTools(this.#runtime.catalog.tools, asked, mayUse);
  }

  /** It follows from the services' names and the grants alone, so that nobody can probe for tools. */
  whyNoTool(caller: Caller, name: string): ApiError {
    const service = this.#serviceIn(name);
    const refusal = service && lacking(caller, `call:${service}.${name.slice(service.length + 1)}`);
    return refusal || new ApiError("unknown_tool", `There is no tool named "${name}".`);
  }

  /** `orders` for `orders.refund` or `orders_refund`, if that service is served here. */
  #serviceIn(name: string): string | undefined {
    const separator = name.includes(".") ? "." : "_";
    const services = this.#runtime.catalog.services.keys();
    return services.find(
      (service) => this.#serves(service) && name.startsWith(service + separator),
    );
  }

  /** Whether a hook may replace the output of a direct call to this tool. */
  hasAfterHook(tool: CatalogTool): boolean {
    return hooksFor(tool, this.#runtime.hooks).some((hooks) => hooks.afterToolCall);
  }

  async getPrompt(
    reader: Reader,
    name: string,
    given: Strings = {},
  ): Promise<GetPromptResult | InputRequiredResult> {
    const prompt = this.#findPrompt(reader, name);
    return this.#run(prompt, reader, given, async (ctx) => {
      const input = await prompt.input.check(decodeArguments(prompt, given));
      if (input.problems !== undefined) {
        refuse("invalid_input", `Invalid arguments for ${prompt.name}: ${input.problems}`);
      }
      const answer = await prompt.definition.get(input.value as never, ctx);
      if (isObject(answer) && answer.resultType === "input_required") {
        if (ctx.mcp) return answer as InputRequiredResult;
        refuse("invalid_request", `${prompt.name} asks for input, so get it over MCP.`);
      }
      const { data: messages, error } = MESSAGES.safeParse(
        typeof answer === "string"
          ? [{ role: "user", content: { type: "text", text: answer } }]
          : answer,
      );
      if (error) refuse("invalid_output", `${prompt.name} is invalid: ${z.prettifyError(error)}`);
      return { description: prompt.definition.description, messages };
    });
  }

  async readResource(reader: Reader, uri: string): Promise<ReadResourceResult> {
    const resource = this.#findResource(reader, uri);
    const { definition, info } = resource;
    const variables = resource.match(uri);
    return this.#run(resource, reader, variables, async (ctx) => {
      const value = variables && (await definition.read(variables, ctx));
      if (value === undefined || value === null)
        refuse("not_found", `There is no resource at ${uri}.`);
      const { mimeType, ...body } = await encode(value);
      return {
        contents: [{ uri, mimeType: info.mimeType ?? mimeType, ...body, _meta: info._meta }],
      };
    });
  }

  /** Values for an argument of a prompt or a resource template, given what is typed and the `others`. */
  async complete(
    reader: Reader,
    of: { name: string } | { uri: string },
    { name, value: typed }: { name: string; value: string },
    others: Strings = {},
  ): Promise<CompleteResult> {
    const entry =
      "uri" in of ? this.#findResource(reader, of.uri) : this.#findPrompt(reader, of.name);
    const completer = entry.completers.get(name) ?? [];
    return this.#run(entry, reader, [typed, others], async (ctx) => {
      const all =
        typeof completer === "function"
          ? await completer(typed, { ...ctx, arguments: others })
          : completer.filter((choice) => choice.toLowerCase().startsWith(typed.toLowerCase()));
      const values = all.slice(0, MAX_COMPLETIONS).map(String);
      return { completion: { values, total: all.length, hasMore: all.length > values.length } };
    });
  }

  #findPrompt({ caller }: Scope, name: string): CatalogPrompt {
    const found = this.#runtime.catalog.prompts.get(aliasOf(name));
    if (this.#mayRead(caller, found)) return found;
    const service = this.#serviceIn(name);
    if (service) demand(caller, `call:${service}.*`);
    throw new ApiError("not_found", `There is no prompt named "${name}".`);
  }

  /** By its URI, its template, or a URI that fits the template. */
  #findResource({ caller }: Scope, uri: string): CatalogResource {
    if (uri.length > MAX_URI_LENGTH) {
      throw new ApiError("invalid_request", `A URI has at most ${MAX_URI_LENGTH} characters.`);
    }
    const found =
      this.#runtime.catalog.resources.get(uri) ??
      this.#templates.find((template) => template.match(uri));
    if (this.#mayRead(caller, found)) return found;
    const { resources, resourceTemplates } = this.view(caller);
    // The view also has the MCP Apps of the caller's tools.
    if (found && resources.some((listed) => listed.uri === uri)) return found;
    // A URI names no service, so the answer can follow only from whether the caller may read any.
    if (resources.length + resourceTemplates.length > 0 || may(caller, "call:*")) {
      throw new ApiError("not_found", `There is no resource at ${uri}.`);
    }
    throw new ApiError("forbidden", 'A resource needs the grant "call:<its service>.*".');
  }

  #mayRead<Entry extends CatalogEntry>(caller: Caller, found: Entry | undefined): found is Entry {
    return !!found && this.#serves(found.service) && may(caller, `call:${found.service}.*`);
  }

  /** Runs an entry's code under its timeout and the output limit. Rejects with an `ApiError`. */
  async #run<T>(
    { name, definition }: CatalogEntry,
    reader: Reader,
    given: unknown,
    code: (ctx: ReadContext) => Promise<T>,
  ): Promise<T> {
    const { toolTimeoutMs, outputBytes } = this.#runtime.limits;
    const answer = await runUserCode(
      { ...baseContext(reader, reader.meta), mcp: reader.mcp },
      async (ctx) => {
        const value = await code(ctx);
        if (Buffer.byteLength(JSON.stringify(value)) <= outputBytes) return value;
        refuse("output_too_large", `${name} is over the limit of ${outputBytes} bytes.`);
      },
      {
        subject: name,
        timeoutMs: definition.timeout ?? toolTimeoutMs,
        cancel: reader.connection,
        given,
      },
    );
    if ("value" in answer) return answer.value;
    const failure = "refusal" in answer ? answer.refusal : answer.noAnswer;
    // A prompt or a resource is what was asked for, so its own `not_found` is the request's too.
    throw ApiError.from(failure.code === "not_found" ? { ...failure, source: undefined } : failure);
  }
}

function refuse(code: string, message: string): never {
  throw new LibraryError(message, { code });
}

function isTemplate({ variables }: CatalogResource): boolean {
  return variables.length > 0;
}

function fixedLength({ definition }: CatalogResource): number {
  return definition.uri.replace(/\{.*?\}/g, "").length;
}

/** Arguments arrive as text from a form, where an optional field that was skipped is empty. */
function decodeArguments(prompt: CatalogPrompt, given: Strings): Record<string, unknown> {
  const isSkipped = (name: string): boolean =>
    given[name] === "" &&
    prompt.info.arguments.some((known) => known.name === name && !known.required);
  return Object.fromEntries(
    Object.entries(given)
      .filter(([name]) => !isSkipped(name))
      .map(([name, text]) => [name, prompt.encoded.has(name) ? parseEmbedded(text) : text]),
  );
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
  return { mimeType: "application/json", text: stringifyExact(value) };
}
