import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { isWaitingStatus } from "../../../api/waiting.ts";
import { type Call, type ToolInfo, ToolpostError } from "../../../client/index.ts";
import { isObject } from "../../../util/json.ts";
import { waitOf } from "../calls/decide.tsx";
import { Output } from "../calls/output.tsx";
import { useConsole } from "../context.ts";
import { useAction } from "../hooks.ts";
import { Button, Choice, Id } from "../parts/controls.tsx";
import { Form, JsonInput, type TextBox } from "../parts/form.tsx";
import { Card, Facts } from "../parts/layout.tsx";
import { Badge, Loading, Notice, Problem } from "../parts/states.tsx";
import { link } from "../route.ts";
import { formatDuration, sameJson } from "../text.ts";
import { ObjectFields } from "./fields.tsx";
import type { Schema } from "./schema.ts";
import { send } from "./send.ts";

interface Props {
  tool: ToolInfo;
  schema: Schema;
  input: unknown;
  onInput(input: unknown): void;
}

function Answer({ call }: { call: Call }): VNode {
  return (
    <>
      <Output call={call} />
      {isWaitingStatus(call.status) && (
        <Notice tone={call.status === "unknown" ? "odd" : "warn"}>
          {call.status === "unknown" ? "It may or may not have taken effect." : waitOf(call)?.title}{" "}
          <a href={link("calls", call.callId)}>Open it in the inbox</a>
        </Notice>
      )}
      <Facts
        of={{
          "Call ID": <Id value={call.callId} what="call ID" />,
          "Trace ID": <Id value={call.traceId} what="trace ID" />,
        }}
      />
    </>
  );
}

export function TryTool({ tool, schema, input, onInput }: Props): VNode {
  const access = useConsole();
  const takesNothing = !schema.properties && tool.parameters.additionalProperties === false;
  const [mode, setMode] = useState(schema.properties || takesNothing ? "Form" : "JSON");
  const [result, setResult] = useState<{ call: Call; input: unknown; ms: number }>();
  /** Run was pressed for the change whose success is on the screen. */
  const [isTwice, setIsTwice] = useState(false);
  const { busy, error, run } = useAction();
  const form = useRef<HTMLFormElement>(null);
  const outcome = useRef<HTMLSpanElement>(null);
  useEffect(() => {
    // Beside or below a long form, the result may be off the screen.
    if (result || error) outcome.current?.closest("section")?.scrollIntoView({ block: "nearest" });
  }, [result, error]);

  async function call(): Promise<void> {
    setResult(undefined);
    setIsTwice(false);
    const start = performance.now();
    const made = await send(access, tool, input);
    setResult({ call: made, input, ms: performance.now() - start });
    if (isWaitingStatus(made.status)) access.inbox.notice();
  }

  const isJustMade =
    tool.effect !== "read" && result?.call.status === "ok" && sameJson(result.input, input);

  /** Text that does not parse would be lost in the switch, so it must be put right first. */
  function switchTo(next: string): void {
    const broken = [...(form.current?.querySelectorAll<TextBox>("input, textarea") ?? [])].find(
      (box) => box.validity.customError,
    );
    if (broken) broken.reportValidity();
    else setMode(next);
  }

  const unanswered = error instanceof ToolpostError && (error.status ?? 500) >= 500;
  return (
    <div class="columns">
      <Card
        title="Input"
        actions={
          <Choice label="Input as" options={["Form", "JSON"]} value={mode} onChange={switchTo} />
        }
      >
        <Form formRef={form} onSubmit={() => (isJustMade ? setIsTwice(true) : run(call))}>
          {mode === "Form" && isObject(input) ? (
            <ObjectFields schema={schema} value={input} required onChange={onInput} />
          ) : (
            <JsonInput
              aria-label="Input as JSON"
              initial={input}
              onChange={(value) => onInput(value ?? {})}
            />
          )}
          {mode === "Form" && !schema.properties && (
            <p class="muted">
              {takesNothing
                ? "This tool takes no input."
                : "This tool lists no fields. Give its input as JSON."}
            </p>
          )}
          <div class="submit">
            <Button kind="primary" icon="play" busy={busy}>
              Run
            </Button>
          </div>
        </Form>
      </Card>
      <Card
        title="Result"
        actions={
          <span class="row" role="status" ref={outcome}>
            {result && <Badge value={result.call.status} />}
            {result && <span class="hint">{formatDuration(result.ms)}</span>}
          </span>
        }
      >
        <Problem error={error} />
        {unanswered && tool.effect !== "read" && (
          <Notice tone="odd">
            It may have taken effect. Run it again with the same input to find out: it is not
            repeated.
          </Notice>
        )}
        {busy && <Loading>Running…</Loading>}
        {isJustMade && isTwice && (
          <Notice tone="plain">This change has just been made, so it was not repeated.</Notice>
        )}
        {result && <Answer call={result.call} />}
        {isJustMade && isTwice && (
          <div>
            <Button busy={busy} onClick={() => run(call)}>
              Make this change again
            </Button>
          </div>
        )}
        {!result && !busy && !error && (
          <p class="muted">Run the tool to see its result here. The call is real.</p>
        )}
      </Card>
    </div>
  );
}
