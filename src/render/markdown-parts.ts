import type { Block, Document, Printing } from './document.ts';
import { markdown } from './markdown.ts';

/** Room for what a block's pieces need beyond their items: a longer fence or number, or "(continued)". */
const SLACK = 64;

/**
 * The document as whole pieces of Markdown of at most `maxChars` each. Nothing is dropped: a block that is too large
 * continues in the next part. Leave room in `maxChars` for whatever is added to a part.
 */
export function markdownParts(document: Document, maxChars: number, options: Printing = {}): string[] {
  const size = (block: Block) => markdown([block], options).length;

  function fit(block: Block, room: number): Block[] {
    if (size(block) <= room) return [block];
    const regroup = <T>(items: T[], make: (items: T[], offset: number) => Block): Block[] => {
      const frame = size(make([], items.length));
      const added = (item: T) => size(make([item], items.length)) - frame;
      return pack(items, added, room - frame - SLACK).map(({ group, offset }) => make(group, offset));
    };
    switch (block.kind) {
      case 'code':
        return regroup(block.lines, (lines) => ({ ...block, lines }));
      case 'table':
        return regroup(block.rows, (rows) => ({ ...block, rows }));
      case 'fold': {
        const pieces = block.blocks.flatMap((inner) => fit(inner, room - size({ ...block, blocks: [] }) - 2 * SLACK));
        const summary = (offset: number) => (offset ? `${block.summary} (continued)` : block.summary);
        return regroup(pieces, (blocks, offset) => ({ ...block, summary: summary(offset), blocks }));
      }
      case 'list': {
        const [only] = block.items;
        if (only && block.items.length === 1) {
          // What hung under the item follows it instead.
          const head: Block = { ...block, items: [{ ...only, blocks: [] }] };
          const text: Block[] = size(head) <= room ? [head] : fit({ kind: 'paragraph', text: only.text }, room);
          return [...text, ...(only.blocks ?? []).flatMap((inner) => fit(inner, room))];
        }
        return regroup(block.items, (items, offset) => ({
          ...block,
          items,
          start: block.start && block.start + offset,
        })).flatMap((list) => (list.kind === 'list' && list.items.length === 1 ? fit(list, room) : [list]));
      }
      case 'alert': {
        const pieces = block.paragraphs.flatMap((text) => fit({ kind: 'paragraph', text }, room - 2 * SLACK));
        const paragraphs = pieces.flatMap((piece) => ('text' in piece ? [piece.text] : []));
        return regroup(paragraphs, (paragraphs) => ({ ...block, paragraphs }));
      }
      default:
        return regroup(block.text, (text) => ({ ...block, text }));
    }
  }

  const blocks = document.flatMap((block) => fit(block, maxChars));
  return pack(blocks, size, maxChars).map(({ group }) => markdown(group, options));
}

/** Fills each group in turn, counting a separator after each item. */
function pack<T>(items: T[], size: (item: T) => number, room: number) {
  const groups: { group: T[]; offset: number }[] = [];
  let left = -1;
  for (const [offset, item] of items.entries()) {
    const needed = size(item) + 4;
    if (needed > left) {
      groups.push({ group: [], offset });
      left = room;
    }
    groups.at(-1)?.group.push(item);
    left -= needed;
  }
  return groups;
}
