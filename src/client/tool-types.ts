// Reads names, inputs and outputs from `typeof services` by shape alone, so that the client needs
// neither zod's types nor the Workers runtime's.

export type Services = readonly { name: string; tools: object }[];

type Entry<Service> = Service extends { name: infer Name extends string; tools: infer Tools }
  ? { [Key in keyof Tools & string]: [`${Name}.${Key}`, Tools[Key]] }[keyof Tools & string]
  : never;

type ToolAt<Entries, Name> = Entries extends [infer Key, infer Tool]
  ? Name extends Key
    ? Tool
    : never
  : never;

/** One side of a zod schema, or `Otherwise` for a JSON Schema or none. */
type Side<Schema, Which extends "input" | "output", Otherwise> = [Schema] extends [
  { _zod: Record<Which, infer Value> } | undefined,
]
  ? unknown extends Value
    ? Otherwise
    : Value
  : Otherwise;

/** A value after its trip through JSON. */
type Sent<Value> = Value extends { toJSON(): infer Json }
  ? Json
  : Value extends object
    ? { [Key in keyof Value]: Sent<Value[Key]> }
    : Value;

type Returned<Result, Schema> = Result extends { content: unknown[]; metadata: unknown }
  ? Result
  : Side<Schema, "output", Sent<Result>>;

/** What a tool returns that is not `later()`. */
type AtOnce<Result> = Exclude<Result, { isLater: true }>;

export type ToolName<S extends Services> = Services extends S ? string : Entry<S[number]>[0];

export type ToolInput<S extends Services, Name> = Services extends S
  ? unknown
  : ToolAt<Entry<S[number]>, Name> extends { input?: infer Schema }
    ? Side<Schema, "input", Record<string, unknown>>
    : never;

export type ToolOutput<S extends Services, Name> = Services extends S
  ? unknown
  : ToolAt<Entry<S[number]>, Name> extends { output?: infer Schema; run(...args: never): infer R }
    ? Returned<AtOnce<Awaited<R>>, Schema>
    : unknown;
