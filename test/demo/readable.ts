import { fromMarkdown } from 'mdast-util-from-markdown';
import { gfmFromMarkdown } from 'mdast-util-gfm';
import { gfm } from 'micromark-extension-gfm';

/** A comment's Markdown as a Document for the terminal, as GitHub would first show it: with every fold closed. */
export const readable = (body) =>
  blocks(fromMarkdown(body, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }).children);

function blocks(nodes) {
  const shown = [];
  const folds = [];
  let depth = 0;
  for (const node of nodes) {
    const summary = node.type === 'html' && /^<details><summary>(.*)<\/summary>/.exec(node.value)?.[1];
    if (summary && depth++ === 0) folds.push(`▸ ${summary}`);
    if (node.type === 'html' && node.value.startsWith('</details>')) depth--;
    if (!depth) shown.push(...block(node));
  }
  return folds.length ? [...shown, { kind: 'paragraph', text: [folds.join('  ')] }] : shown;
}

function block(node) {
  switch (node.type) {
    case 'heading':
      return [{ kind: node.depth < 4 ? 'title' : 'heading', text: spans(node) }];
    case 'paragraph':
      return [{ kind: 'paragraph', text: spans(node) }];
    case 'code':
      return [{ kind: 'code', lines: node.value.split('\n') }];
    case 'list':
      return [{ kind: 'list', start: node.start ?? undefined, items: node.children.map(item) }];
    case 'table': {
      const [head, ...rows] = node.children.map((row) => row.children.map(spans));
      return [{ kind: 'table', head: head.map((cell) => cell.join('')), rows }];
    }
    case 'blockquote': {
      const [[opening, ...first], ...rest] = node.children.map(spans);
      const [, level, words] = /^\[!(\w+)]\s*(.*)/s.exec(opening);
      return [{ kind: 'alert', level: level.toLowerCase(), paragraphs: [[words, ...first], ...rest] }];
    }
    default:
      return [];
  }
}

const item = ({ children: [first, ...rest], checked }) => ({
  text: spans(first),
  blocks: blocks(rest),
  checked: checked ?? undefined,
});

const spans = (node) =>
  node.children.flatMap((child) => {
    if (child.type === 'inlineCode') return [{ code: child.value }];
    if (child.type === 'strong') return [{ strong: spans(child) }];
    return child.children ? spans(child) : child.type === 'text' ? [child.value] : [];
  });
