import type { ToolContract } from "../../catalog/agent.ts";
import { summaryOf } from "../../search/results.ts";
import { type Filled, fieldsOf, fillArguments } from "./fill.ts";
import { isNumeric } from "./values.ts";
import { identifiersIn, wordsOf } from "./words.ts";

/** The least score that counts: one word of a name, or two of a description. */
const ENOUGH = 2;
const SAID_IN_FULL = 5;
const NAMED = 1000;
const QUESTION =
  /^\W*(what|why|how|when|where|who|which|is|are|was|were|has|have|did|does|do i|should|can i|if|show|check|look|tell|explain)\b/i;
const NEGATION = /\b(not|never|no|dont|without)\b|n['’]t\b/i;

export type Option = Filled & { tool: ToolContract };

export function isOrder(text: string): boolean {
  return !QUESTION.test(text) && !NEGATION.test(text);
}

/**
 * The tools that fit a request best, by the words they share with it and by whether it holds their
 * arguments. Several means a tie.
 */
export function pickTools(tools: ToolContract[], request: string, earlier: string[]): Option[] {
  // Quoted text and JSON are arguments, and so, as a rule, is what follows a colon.
  const prose = request.replace(/\{.*\}|"[^"]*"|“[^”]*”/gs, " ");
  const picks = tools.map((tool) => ({ tool, ...fillArguments(tool, request, earlier) }));
  const byOpening = bestFor(picks, prose.replace(/: .*/s, ""));
  return byOpening.length > 0 ? byOpening : bestFor(picks, prose);
}

function bestFor(picks: Option[], prose: string): Option[] {
  const words = wordsOf(prose);
  const asked = new Set(words);
  const tokens = new Set(prose.match(/[\w-]+(?:\.[\w-]+)*/g));
  const identifiers = new Set(identifiersIn(prose));
  const isQuestion = QUESTION.test(prose);
  const shared = (text: string): number => new Set(wordsOf(text)).intersection(asked).size;

  function score({ tool, input, missing }: Option): number {
    const isNamed = tokens.has(tool.tool) || tokens.has(tool.name);
    const verbs = verbsOf(tool);
    const hasVerb = verbs.some((verb) => words.slice(0, 3).includes(verb));
    const values = Object.values(input);
    const hasIdentifier = values.some((value) => identifiers.has(`${value}`));
    const overlap = 2 * shared(tool.tool) + shared(tool.description) + (hasVerb ? 2 : 0);

    if (tool.effect !== "read") {
      // A change is asked for outright. "Cancel my trip" has only its verb in common with an order.
      const fields = fieldsOf(tool);
      const known = wordsOf(`${tool.tool} ${tool.description} ${Object.keys(fields)}`);
      const rest = words.filter((word) => !verbs.includes(word));
      const isOnTopic = hasIdentifier || rest.some((word) => known.includes(word));
      const takesFigures = Object.values(fields).some(isNumeric);
      const fits = isOnTopic || (/\d/.test(prose) ? takesFigures : rest.length === 0);
      if (!isOrder(prose)) return 0;
      return isNamed ? NAMED : hasVerb && fits ? overlap + ENOUGH : 0;
    }
    if (isNamed) return NAMED;
    if (missing.length > 0) return overlap;
    // A question that holds a read's arguments needs little else in common with it.
    const isAboutIt =
      isQuestion && (hasIdentifier || (overlap > 0 && (values.length > 0 || words.length === 1)));
    return overlap >= ENOUGH || isAboutIt ? overlap + ENOUGH : 0;
  }

  /** Among "Create an issue" and "Add assignees to an issue", the one that was said in full. */
  function saidInFull({ tool }: Option): number {
    const summary = new Set(wordsOf(summaryOf(tool.description)));
    return summary.size > 1 && summary.isSubsetOf(asked) ? summary.size * SAID_IN_FULL : 0;
  }

  const scores = picks.map((pick) => {
    const points = score(pick);
    return points > 0 && points < NAMED ? points + saidInFull(pick) : points;
  });
  const best = Math.max(ENOUGH, ...scores);
  return picks.filter((_, index) => scores[index] === best);
}

/** The first words of a tool's own name and of its description. */
function verbsOf({ tool, description }: ToolContract): string[] {
  const ownName = tool.slice(tool.indexOf(".") + 1);
  return [ownName, description].flatMap((text) => wordsOf(text).slice(0, 1));
}
