// The stand-in has no memory, so its question holds all that it needs to read the answer.
import type { ToolContract } from "../../catalog/agent.ts";
import { objectIn } from "../arguments.ts";
import { fillArguments } from "./fill.ts";
import { isOrder, type Option } from "./pick.ts";

const QUESTION = /^To call (\S+)(?: with (\{.*\}))? I need (.+), and I do not guess/;

export function questionFor({ tool, input, missing }: Option): string {
  const known = Object.keys(input).length > 0 ? ` with ${JSON.stringify(input)}` : "";
  const form = missing.map((name) => `${name}=…`).join(" ");
  return `To call ${tool.name}${known} I need ${missing.join(" and ")}, and I do not guess. Write ${form}`;
}

/** The call that `question` was about, if `reply` gives any of what it asked for. */
export function answered(tools: ToolContract[], question: string, reply: string): Option[] {
  const [, name, json = "", needs = ""] = QUESTION.exec(question) ?? [];
  const tool = tools.find((tool) => tool.name === name);
  if (!tool || !isOrder(reply)) return [];
  const asked = needs.split(" and ");
  const isFigure = asked.length === 1 && /^-?\d[\d.]*$/.test(reply.trim());
  const text = isFigure ? `${needs}=${reply.trim()}` : `: ${reply}`;
  const { input, missing } = fillArguments(tool, text, [], objectIn(json));
  const open = asked.filter((field) => !Object.hasOwn(input, field));
  if (open.length === asked.length) return [];
  return [{ tool, input, missing: [...new Set([...open, ...missing])] }];
}
