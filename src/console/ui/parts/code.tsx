import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { formatJson, plural } from "../format.ts";
import { Copy } from "./copy.tsx";

/** An output may be megabytes long. Past this, the rest is shown on request, without colour. */
const SHOWN_CHARS = 20_000;

const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.e+-]*|true|false|null)/;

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

export function Code({ text, what, json }: { text: string; what: string; json?: boolean }): VNode {
  const [whole, setWhole] = useState(false);
  const long = text.length > SHOWN_CHARS;
  const cut = long && !whole;
  const shown = useMemo(
    () => (cut ? `${text.slice(0, SHOWN_CHARS)}…` : json && !long ? colour(text) : text),
    [text, cut, json],
  );
  return (
    <div class="code">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>{shown}</pre>
      <Copy text={text} what={what} />
      {cut && (
        <button type="button" class="more" onClick={() => setWhole(true)}>
          Show all {plural(text.length, "character")}
        </button>
      )}
    </div>
  );
}

export function JsonCode({ value, what }: { value: unknown; what: string }): VNode {
  return <Code text={useMemo(() => formatJson(value), [value])} what={what} json />;
}
