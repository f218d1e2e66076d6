// Markdown as elements. Its tokens never become an HTML string, so no text can turn into markup.

import MarkdownIt from "../../vendor/markdown-it.js";
import { h, html, useMemo } from "../../vendor/preact-htm.js";
import { Code } from "./parts.js";

const parser = new MarkdownIt({ html: false });
parser.validateLink = (address) => /^(https?:\/\/|mailto:)/i.test(address);

export function Markdown({ text }) {
  return useMemo(
    () => html`<div class="markdown">${elements(parser.parse(text, {}))}</div>`,
    [text],
  );
}

function elements(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting > 0) {
      open.push({ token, children: [] });
    } else {
      const element = token.nesting < 0 ? container(open.pop()) : leaf(token);
      open.at(-1).children.push(element);
    }
  }
  return open[0].children;
}

function container({ token, children }) {
  if (token.tag === "a") return link(token.attrGet("href"), children);
  if (token.tag === "table")
    return html`
      <div class="table">
        <table>
          ${children}
        </table>
      </div>
    `;
  // Headings in a message rank below those of the page.
  if (/^h\d$/.test(token.tag)) return html`<h3>${children}</h3>`;
  const numeric = token.attrGet("style") === "text-align:right";
  const start = token.tag === "ol" && { start: token.attrGet("start") ?? 1 };
  return h(token.tag, { ...start, class: numeric ? "numeric" : null }, children);
}

function leaf(token) {
  switch (token.type) {
    case "inline":
      return elements(token.children);
    case "fence":
    case "code_block":
      return html`<${Code} text=${token.content.trimEnd()} />`;
    case "code_inline":
      return html`<code>${token.content}</code>`;
    case "softbreak":
    case "hardbreak":
      return html`<br />`;
    case "hr":
      return html`<hr />`;
    case "image":
      // Loading it would hand its address, and any data written into that, to a stranger.
      return link(token.attrGet("src"), `Image: ${token.content || token.attrGet("src")}`);
    default:
      return token.content;
  }
}

function link(address, children) {
  return html`
    <a href=${address || null} title=${address} target="_blank" rel="noopener noreferrer">
      ${children}
    </a>
  `;
}
