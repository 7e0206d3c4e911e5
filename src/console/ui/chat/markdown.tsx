import { decodeHTMLStrict } from "entities/decode";
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useErrorBoundary, useMemo } from "preact/hooks";
import { Code } from "../parts/code.tsx";

// Tokens become elements one by one. No text is ever parsed as HTML, so there is none to sanitise.

function linkTo(href: string, label: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return label;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): VNode {
  const row = (tag: "th" | "td", cells: Tokens.TableCell[]) =>
    h(
      "tr",
      null,
      ...cells.map((cell) => h(tag, { style: { textAlign: cell.align } }, nodes(cell.tokens))),
    );
  return (
    <table>
      <thead>{row("th", header)}</thead>
      <tbody>{rows.map((cells) => row("td", cells))}</tbody>
    </table>
  );
}

function node(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "paragraph":
      return <p>{nodes(token.tokens)}</p>;
    case "heading":
      return <h2 data-depth={token.depth}>{nodes(token.tokens)}</h2>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, nodes(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{nodes(token.items)}</ol>
      ) : (
        <ul>{nodes(token.items)}</ul>
      );
    case "list_item":
      return <li>{nodes(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "code":
      return <Code text={token.text} what="code" json={token.lang === "json"} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return linkTo(
        token.autolink ? token.href : decodeHTMLStrict(token.href),
        nodes(token.tokens),
      );
    case "image":
      // Loading it would let a model send what it has read to any host.
      return linkTo(token.href, `[Image: ${token.text || "not loaded"}]`);
    case "text":
      return token.tokens ? nodes(token.tokens) : decodeHTMLStrict(token.text);
    case "html":
      return token.block ? <p class="verbatim">{token.text}</p> : token.text;
    case "escape":
      return token.text;
    default:
      return null;
  }
}

function nodes(tokens: Token[]): ComponentChildren {
  return (tokens as MarkedToken[]).map(node);
}

function Parsed({ text }: { text: string }): VNode {
  return useMemo(() => <>{nodes(Lexer.lex(text, { gfm: true, breaks: true }))}</>, [text]);
}

/** Text that is nested too deeply to parse is shown as it was written. */
export function Markdown({ text }: { text: string }): VNode {
  const [failed] = useErrorBoundary();
  return (
    <div class="markdown">{failed ? <p class="verbatim">{text}</p> : <Parsed text={text} />}</div>
  );
}
