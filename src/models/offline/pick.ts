import type { Effect } from "../../api.ts";
import type { ToolContract } from "../../catalog/catalog-agent.ts";
import { wordsOf } from "./words.ts";

type Tool = ToolContract & { effect?: Effect };

const READING =
  /^(get|look|lookup|list|search|find|read|show|fetch|check|tell|give|current|now|count|convert|calculate|compute|describe|report|query|statu|forecast|echo)$/;
const QUESTION =
  /^\W*(what|why|how|when|where|who|which|is|are|was|were|has|have|did|does|do i|should|can i|if|show|check|look|tell|explain)\b/i;
const NEGATION = /\b(not|never|no|dont|without)\b|n['’]t\b/i;

/** A tool that is not known to only read is treated as one that changes something. */
export function onlyReads(tool: Tool): boolean {
  if (tool.effect) return tool.effect === "read";
  return verbsOf(tool).some((verb) => READING.test(verb));
}

/** The tools that fit a request best, by the words they share with it. Several means a tie. */
export function pickTools(tools: Tool[], request: string): Tool[] {
  // Quoted text and JSON are arguments, and so, as a rule, is what follows a colon.
  const prose = request.replace(/\{.*\}|"[^"]*"|“[^”]*”/gs, " ");
  const byOpening = bestFor(tools, prose.replace(/: .*/s, ""));
  return byOpening.length > 0 ? byOpening : bestFor(tools, prose);
}

function bestFor(tools: Tool[], prose: string): Tool[] {
  const words = wordsOf(prose);
  const asked = new Set(words);
  const tokens = new Set(prose.match(/[\w-]+(?:\.[\w-]+)*/g));
  const isOrder = !QUESTION.test(prose) && !NEGATION.test(prose);
  const shared = (text: string): number => new Set(wordsOf(text)).intersection(asked).size;

  function score(tool: Tool): number {
    const isNamed = tokens.has(tool.tool) || tokens.has(tool.name);
    // A change must be asked for outright: by its name, or by its own verb near the start.
    const opening = words.slice(0, 3);
    const hasVerb = verbsOf(tool).some((verb) => opening.includes(verb));
    if (!onlyReads(tool) && !(isOrder && (isNamed || hasVerb))) return 0;
    if (isNamed) return 1000;
    const fields = Object.keys(tool.parameters.properties ?? {}).join(" ");
    const overlap = 2 * shared(tool.tool) + shared(tool.description) + shared(fields) / 2;
    return overlap + (hasVerb ? 2 : 0);
  }

  const scores = tools.map(score);
  const best = Math.max(2, ...scores);
  return tools.filter((_, index) => scores[index] === best);
}

/** The first words of a tool's own name and of its description. */
function verbsOf({ tool, description }: Tool): string[] {
  const ownName = tool.slice(tool.indexOf(".") + 1);
  return [ownName, description].flatMap((text) => wordsOf(text).slice(0, 1));
}
