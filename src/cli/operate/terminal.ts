import { createInterface } from "node:readline";
import type { RunUpdate } from "../../client/index.ts";
import { printable } from "../../util/printing.ts";
import { note } from "../output.ts";

/** The chat's screen and keyboard. Only the agent's words go to stdout. */
export interface Terminal {
  /** A person is typing, and not a script. */
  isInteractive: boolean;
  /** Each line that is typed or piped in, until the input ends. */
  messages(): AsyncGenerator<string>;
  /** The answer is empty if the input has ended. */
  ask(question: string): Promise<string>;
  show(update: RunUpdate): void;
  /** What the next Ctrl-C does. With nothing set, it ends the chat. */
  onInterrupt(handler: (() => Promise<unknown>) | undefined): void;
  close(): void;
}

export function openTerminal({ json }: { json?: boolean }): Terminal {
  const terminal = process.stdin.isTTY === true;
  const readline = createInterface({ input: process.stdin, output: process.stderr, terminal });
  const lines = readline[Symbol.asyncIterator]();
  const closed = new Promise<string>((resolve) => readline.once("close", () => resolve("")));
  let open = true;
  let interrupt: (() => Promise<unknown>) | undefined;
  let asking = false;

  readline.once("close", () => (open = false));
  readline.on("SIGINT", () => {
    if (interrupt && !asking) interrupt().catch((error: Error) => note(error.message));
    else readline.close();
    interrupt = undefined;
  });

  return {
    isInteractive: terminal,
    async *messages() {
      for (;;) {
        if (terminal && open) {
          readline.setPrompt("> ");
          readline.prompt();
        }
        const { done, value } = await lines.next();
        if (done) return;
        if (value.trim()) yield value.trim();
      }
    },
    async ask(question) {
      if (!terminal) {
        note(question);
        return (await lines.next()).value?.trim() ?? "";
      }
      if (!open) return "";
      // A line that was typed before the question appeared is a message, never an approval.
      asking = true;
      const typed = new Promise<string>((resolve) => readline.question(question, resolve));
      return (await Promise.race([typed, closed]).finally(() => (asking = false))).trim();
    },
    show: json ? (update) => console.log(printable(JSON.stringify(eventOf(update)))) : showText(),
    onInterrupt: (handler) => (interrupt = handler),
    close: () => readline.close(),
  };
}

/** Drops `text`, the whole answer so far: printing it with each delta would be quadratic. */
function eventOf({ text: _text, ...event }: RunUpdate): object {
  return event;
}

function showText(): Terminal["show"] {
  let midLine = false;
  return (update) => {
    process.stdout.write(printable(update.delta));
    if (update.delta) midLine = !update.delta.endsWith("\n");
    if (update.type === "text") return;
    if (midLine) process.stdout.write("\n");
    midLine = false;

    if (update.type === "reset") note("(The model starts its answer again.)");
    if (update.type === "call") note(`  ← ${update.call.tool}: ${update.call.status}`);
    if (update.type === "progress" && update.message) note(`  … ${update.message}`);
    if (update.type === "message") {
      for (const { name, input } of update.message.toolCalls ?? []) {
        note(`  → ${name} ${JSON.stringify(input)}`);
      }
    }
  };
}
