import type { Signal } from "@preact/signals";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { retryKey } from "../../../client/calls.ts";
import { type Call, type ToolInfo, ToolpostError } from "../../../client/index.ts";
import { canonicalJson, isObject } from "../../../util/json.ts";
import { waitOf } from "../calls/decide.tsx";
import { Output, ProgressBar } from "../calls/output.tsx";
import { hasEnded, useCall } from "../calls/reads.ts";
import { useConsole } from "../context.ts";
import { JsonCode } from "../parts/code.tsx";
import { Dialog } from "../parts/confirm.tsx";
import { Button, Choice, Id, TextButton } from "../parts/controls.tsx";
import { Form, JsonInput, type TextBox, unfinishedText } from "../parts/form.tsx";
import { Card, Facts } from "../parts/layout.tsx";
import { CallBadge, Loading, Notice, Problem, Time } from "../parts/states.tsx";
import { link } from "../route.ts";
import { useAction } from "../store/actions.ts";
import { useDraft } from "../store/drafts.ts";
import { isUnanswered } from "../store/failures.ts";
import { formatDuration, preview, sameJson } from "../text.ts";
import { ObjectFields } from "./fields.tsx";
import type { Schema } from "./schema.ts";

interface Result {
  call: Call;
  input: unknown;
  at: string;
  ms: number;
  /** The Worker said that this is an earlier call, and that it made no other. */
  isEarlier?: boolean;
}

function Answer({ result, call, input }: { result: Result; call: Call; input: unknown }): VNode {
  const wait = waitOf(call);
  const made = "input" in call ? call.input : result.input;
  return (
    <>
      {result.isEarlier && (
        <Notice tone="plain">This change had been made already, so it was not repeated.</Notice>
      )}
      {!sameJson(made, input) && (
        <>
          <p class="caption">For this input</p>
          <JsonCode value={made} what="its input" />
        </>
      )}
      <Output call={call} />
      {wait && (
        <Notice tone={call.status === "unknown" ? "odd" : "warn"}>
          {call.status === "unknown" ? "It may or may not have taken effect." : wait.title}{" "}
          <a href={link("calls", call.callId)}>Open the call</a>
        </Notice>
      )}
      {call.progress && <ProgressBar {...call.progress} />}
      <Facts
        of={{
          "Call ID": <Id value={call.callId} what="call ID" />,
          "Trace ID": <Id value={call.traceId} what="trace ID" />,
          Sent: <Time at={result.at} />,
        }}
      />
    </>
  );
}

export function TryTool(props: { tool: ToolInfo; schema: Schema; draft: Signal<unknown> }): VNode {
  const { tool, schema, draft } = props;
  const { client } = useConsole();
  const input = draft.value;
  const isChange = tool.effect !== "read";
  const takesNothing = !schema.properties && tool.parameters.additionalProperties === false;
  const fitsForm = isObject(input) && unfinishedText(input) === undefined;
  const [mode, setMode] = useState(
    fitsForm && (schema.properties || takesNothing) ? "Form" : "JSON",
  );
  const latest = useDraft<Result | undefined>(`result ${tool.name}`, undefined);
  /** The idempotency key of each change that has had no answer, by its input. */
  const unanswered = useDraft<Record<string, string>>(`unanswered ${tool.name}`, {});
  const [isAsking, setIsAsking] = useState(false);
  const { busy, error, run, clear } = useAction();
  const result = latest.value;
  const isOpen = result !== undefined && !hasEnded(result.call);
  const current = useCall(result?.call.callId ?? "", { enabled: isOpen, alone: true });
  // How an open call stood when it was answered may be long out of date.
  const call = isOpen ? current.value : result?.call;
  const form = useRef<HTMLFormElement>(null);
  const outcome = useRef<HTMLSpanElement>(null);
  const shown = useRef(result);
  useEffect(() => {
    // Beside or below a long form, the result may be off the screen.
    if (error || (result && result !== shown.current))
      outcome.current?.closest("section")?.scrollIntoView({ block: "nearest" });
  }, [result, error]);

  async function send(sent: unknown): Promise<void> {
    const [json, start] = [canonicalJson(sent), Date.now()];
    const earlierKey = unanswered.value[json];
    const idempotencyKey = isChange ? (earlierKey ?? retryKey()) : null;
    const answered = (): void => {
      const { [json]: _, ...others } = unanswered.value;
      unanswered.value = others;
    };
    const show = (call: Call, isEarlier?: boolean): void => {
      latest.value = {
        call,
        input: sent,
        at: new Date(start).toJSON(),
        ms: Date.now() - start,
        isEarlier,
      };
      answered();
    };
    latest.value = undefined;
    if (idempotencyKey) unanswered.value = { ...unanswered.value, [json]: idempotencyKey };
    try {
      show(await client.tryCall(tool.name, sent, { idempotencyKey }));
    } catch (error) {
      if (!(error instanceof ToolpostError)) throw error;
      if (error.code === "already_made" && error.call) return show(error.call, true);
      // A refusal says nothing of an earlier request.
      if (!earlierKey && !error.retryWith && !isUnanswered(error)) answered();
      throw error;
    }
  }

  /** Text that does not parse would be lost in the switch, so it must be put right first. */
  function switchTo(next: string): void {
    const boxes = form.current?.querySelectorAll<TextBox>("input, textarea") ?? [];
    const isBlankItem = (box: TextBox) =>
      box.validity.valueMissing && box.closest(".list-field > .field");
    const broken = [...boxes].find((box) => box.validity.customError || isBlankItem(box));
    if (broken) broken.reportValidity();
    else setMode(next);
  }

  const isJustMade = isChange && call?.status === "ok" && sameJson(result?.input, input);
  return (
    <div class="columns">
      <Card
        title="Input"
        actions={
          <Choice label="Input as" options={["Form", "JSON"]} value={mode} onChange={switchTo} />
        }
      >
        <Form
          deliberate
          formRef={form}
          onInput={clear}
          onSubmit={() => (isJustMade ? setIsAsking(true) : run(() => send(draft.value)))}
        >
          {mode === "Form" && fitsForm ? (
            <ObjectFields
              schema={schema}
              value={input}
              required
              onChange={(next) => (draft.value = next)}
            />
          ) : (
            <JsonInput
              aria-label="Input as JSON"
              initial={input}
              onChange={(value) => (draft.value = value ?? {})}
            />
          )}
          {mode === "Form" && !schema.properties && (
            <p class="muted">
              {takesNothing
                ? "This tool takes no input."
                : "This tool lists no fields. Give its input as JSON."}
            </p>
          )}
          <div class="submit row">
            <Button kind="primary" icon="play" busy={busy}>
              Run
            </Button>
            <span class="hint wide">or Ctrl+Enter</span>
          </div>
        </Form>
        {isAsking && (
          <Dialog
            verb="Make it again"
            question="Make this change a second time?"
            onConfirm={async () => void run(() => send(input))}
            onClose={() => setIsAsking(false)}
          >
            It has been made with this same input.
          </Dialog>
        )}
      </Card>
      <Card
        title="Result"
        actions={
          <span class="row" role="status" ref={outcome}>
            {call && <CallBadge call={call} />}
            {result && !isOpen && <span class="hint">{formatDuration(result.ms)}</span>}
          </span>
        }
      >
        <Problem error={error ?? (isOpen ? current.error : undefined)} />
        {!busy &&
          Object.keys(unanswered.value).map((json) => (
            <Notice key={json} tone="odd">
              This change got no answer, and may have taken effect:{" "}
              <code>{preview(JSON.parse(json))}</code>{" "}
              <TextButton onClick={() => run(() => send(JSON.parse(json)))}>
                Send it again
              </TextButton>{" "}
              It is then made only if it was not before.
            </Notice>
          ))}
        {(busy || (isOpen && !call && !current.error)) && <Loading>Running…</Loading>}
        {result && call && <Answer result={result} call={call} input={input} />}
        {!result && !busy && !error && (
          <p class="muted">Run the tool to see its result here. The call is real.</p>
        )}
      </Card>
    </div>
  );
}
