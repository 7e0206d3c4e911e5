import type { JsonSchema } from "../../api/types.ts";
import { compileTool } from "../../catalog/compile-tool.ts";
import { service } from "../../catalog/service.ts";
import { remoteSchema } from "../../schema/json-schema.ts";

interface Contract {
  description: string;
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
}

/** Puts a tool through the Worker's own checks, so that it cannot fail them there. */
export function checkContract(name: string, contract: Contract): void {
  const { description, inputSchema, outputSchema } = contract;
  const [input, output] = [remoteSchema(inputSchema), remoteSchema(outputSchema)];
  const trial = { description, input, output, effect: "write" as const, run() {} };
  compileTool(service(name, { tools: { trial } }).tools.trial);
}
