// Some servers leave a model's thoughts at the start of its text, between tags. Where the prompt's
// template has opened them, only the closing tag is in the text.

const OPEN = "<think>";
const CLOSE = "</think>";
const TAGS = Object.entries({
  [OPEN]: CLOSE,
  "<thought>": "</thought>",
  "<|channel>thought": "<channel|>",
  "[THINK]": "[/THINK]",
});

/** What the text so far is. `unsure` text is thoughts if a closing tag follows, and else the answer. */
type State = "start" | "thoughts" | "gap" | "unsure" | "answer";

/** Takes an answer's deltas, and passes on those that are not thoughts. */
export class ThoughtFilter {
  /** Thoughts ended with a tag that nothing had opened. */
  wasUnopened = false;
  #state: State = "start";
  #text = "";
  /** The end of the input, which may be the start of a tag. */
  #tail = "";
  #close = CLOSE;
  #isLive: boolean;
  readonly #emit: (delta: string) => void;

  /** If the model is known to leave out the opening tag, text is held back until it is sure. */
  constructor(emit: (delta: string) => void, leavesOutTag: boolean) {
    this.#emit = emit;
    this.#isLive = !leavesOutTag;
  }

  write(delta: string): void {
    if (this.#state === "start") this.#begin(delta);
    else if (this.#state === "thoughts") this.#skipThoughts(delta);
    else if (this.#state === "unsure") this.#watch(delta);
    else if (this.#state === "answer") this.#say(delta);
    else if (delta.trim()) {
      this.#state = "answer";
      this.#say(delta.trimStart());
    }
  }

  /** The server has sent thoughts apart from the text, so there is no need to hold text back. */
  release(): void {
    if (this.#state === "start") this.#isLive = true;
  }

  /** The whole answer. It differs from what was passed on, if that turned out to be thoughts. */
  end(): string {
    if (this.#state !== "start") return this.#text;
    return this.#tail && this.#text + this.#tail;
  }

  #begin(delta: string): void {
    const start = (this.#tail + delta).trimStart();
    this.#text += delta.slice(0, this.#tail.length + delta.length - start.length);
    this.#tail = start;
    const [open, close] = TAGS.find(([open]) => start.startsWith(open)) ?? [];
    if (!open && TAGS.some(([open]) => open.startsWith(start))) return;
    const rest = open ? start.slice(open.length) : this.#text + start;
    this.#text = this.#tail = "";
    this.#close = close ?? CLOSE;
    this.#state = open ? "thoughts" : "unsure";
    this.#isLive ||= open !== undefined;
    this.write(rest);
  }

  #skipThoughts(delta: string): void {
    const after = this.#afterClose(delta);
    if (after === undefined) return;
    this.#state = "gap";
    this.write(after);
  }

  #watch(delta: string): void {
    const after = this.#afterClose(delta);
    const isText =
      after === undefined || isMention((this.#text + delta).slice(0, -CLOSE.length - after.length));
    if (isText) {
      if (after !== undefined) this.#state = "answer";
      this.#say(delta);
      return;
    }
    // What listeners have seen can only be replaced as a whole, when the answer ends.
    this.#isLive = !this.#isLive || this.#text === "";
    this.wasUnopened = true;
    this.#text = "";
    this.#state = "gap";
    this.write(after);
  }

  #afterClose(delta: string): string | undefined {
    const text = this.#tail + delta;
    const at = text.indexOf(this.#close);
    this.#tail = text.slice(1 - this.#close.length);
    return at < 0 ? undefined : text.slice(at + this.#close.length);
  }

  #say(delta: string): void {
    this.#text += delta;
    if (this.#isLive) this.#emit(delta);
  }
}

/** Whether a closing tag after this text is being written about: in a pair, in code or in quotes. */
function isMention(before: string): boolean {
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const isOdd = (text: string, mark: string): boolean => text.split(mark).length % 2 === 0;
  return before.includes(OPEN) || isOdd(before, "```") || isOdd(line, "`") || isOdd(line, '"');
}
