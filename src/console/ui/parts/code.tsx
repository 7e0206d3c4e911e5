import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { formatJson, JSON_TOKEN, plural } from "../text.ts";
import { Copy } from "./controls.tsx";

/** An output may be megabytes long. Past this, the rest is shown on request, without colour. */
const SHOWN_CHARS = 20_000;

function colour(json: string): ComponentChildren {
  return json.split(JSON_TOKEN).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const kind = piece.endsWith(":") ? "key" : piece.startsWith('"') ? "string" : "literal";
    return (
      <span key={index} class={`json-${kind}`}>
        {piece}
      </span>
    );
  });
}

interface CodeProps {
  what: string;
  /** For text that someone is to decide on: none of it is cut, or left to scroll in its box. */
  whole?: boolean;
}

export function Code({
  text,
  what,
  json,
  whole,
}: CodeProps & { text: string; json?: boolean }): VNode {
  const [asked, setAsked] = useState(false);
  const long = text.length > SHOWN_CHARS;
  const cut = long && !whole && !asked;
  const shown = useMemo(
    () => (cut ? `${text.slice(0, SHOWN_CHARS)}…` : json && !long ? colour(text) : text),
    [text, cut, json],
  );
  return (
    <div class={`code ${whole ? "whole" : ""}`}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0} class={json && long ? "in-order" : undefined}>
        {shown}
      </pre>
      <Copy text={text} what={what} />
      {cut && (
        <button type="button" class="more" onClick={() => setAsked(true)}>
          Show all {plural(text.length, "character")}
        </button>
      )}
    </div>
  );
}

export function JsonCode({ value, ...props }: CodeProps & { value: unknown }): VNode {
  return <Code text={useMemo(() => formatJson(value), [value])} {...props} json />;
}
