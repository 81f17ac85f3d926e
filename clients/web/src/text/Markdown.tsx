// Markdown, from tokens straight to elements. HTML shows as its source, and an image as a link.

import { decode } from "html-entities";
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";

import { webAddress } from "./format";
import { highlight } from "./highlight";

const MAX_CHARS = 100_000;

export function Markdown({ text }: { text: string }): VNode {
  const tokens = useMemo(() => parse(text), [text]);
  if (!tokens) return <div class="plain">{text}</div>;
  return (
    <div class="markdown">
      {tokens.map((token, place) => (
        <Block key={place} token={token} />
      ))}
    </div>
  );
}

/** Gives nothing for text that is too long, or nested too deeply. */
function parse(text: string): Token[] | undefined {
  try {
    return text.length <= MAX_CHARS ? Lexer.lex(text) : undefined;
  } catch {
    return undefined;
  }
}

/** While a message streams, only its last block is drawn again. */
function Block({ token }: { token: Token }): VNode {
  return useMemo(() => <>{element(token as MarkedToken, 0)}</>, [token.raw]);
}

const MAX_DEPTH = 32;

function element(token: MarkedToken, depth: number): ComponentChildren {
  if (depth > MAX_DEPTH) return token.raw;
  const all = (tokens: Token[]) => tokens.map((inner) => element(inner as MarkedToken, depth + 1));
  const cells = (tag: "th" | "td", row: Tokens.TableCell[]) => (
    <tr>{row.map(({ align, tokens }) => h(tag, { "data-align": align }, all(tokens)))}</tr>
  );
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, all(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "hr":
    case "br":
      return h(token.type, null);
    case "list":
      return token.ordered ? <ol start={token.start || 1}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "code":
      return (
        <pre tabIndex={0}>
          <code>{highlight(token.text, token.lang?.split(" ")[0])}</code>
        </pre>
      );
    case "codespan":
      return <code>{token.text}</code>;
    case "table":
      return (
        <table tabIndex={0}>
          <thead>{cells("th", token.header)}</thead>
          <tbody>{token.rows.map((row) => cells("td", row))}</tbody>
        </table>
      );
    case "link":
      return <Link address={token.href}>{all(token.tokens)}</Link>;
    case "image":
      return <Link address={token.href}>Image: {token.text || token.href}</Link>;
    case "escape":
      return token.text;
    case "text":
      return token.tokens ? all(token.tokens) : decode(token.text, { scope: "strict" });
    case "html":
      return token.block ? <p class="plain">{token.raw.trim()}</p> : token.raw;
  }
}

export function Link({ address, children }: { address: string; children: ComponentChildren }): VNode {
  const href = webAddress(address);
  if (!href) return <span title={address}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
