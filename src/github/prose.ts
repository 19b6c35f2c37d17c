/** A Markdown body's lines outside its code fences, and the fence that it leaves open, if any. */
export function prose(body: string): { lines: string[]; unclosed?: string } {
  let open: string | undefined;
  const lines = body.split(/\r\n?|\n/).filter((line) => {
    const [, fence, rest = ''] = /^\s*(`{3,}|~{3,})(.*)$/s.exec(line) ?? [];
    if (open) {
      if (fence?.startsWith(open) && !rest.trim()) open = undefined;
      return false;
    }
    if (fence && !rest.includes('`')) open = fence;
    return !open;
  });
  return { lines, unclosed: open };
}
