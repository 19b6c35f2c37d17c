import { memoize } from '../collections.ts';
import { list, type Text, t } from '../text/text.ts';
import { directoriesAbove, isUnder, textIfAny } from './files/tree.ts';
import type { Followed } from './follow.ts';
import { isProse, isWithin } from './loose.ts';
import type { Change, CheckOptions, Doubt } from './types.ts';

/** Changes that no render accounts for. */
export function doubtsAboutFiles(change: Change, options: CheckOptions, { unread }: Followed): Doubt[] {
  const { before, after, given, unseen = [] } = change;
  // Nothing can have been made from a file that is new.
  const unused = unread.filter((path) => before.has(path) && isWithin(options, path));
  const paths = [...before.keys(), ...after.keys()];
  const idle = given ? [] : (options.paths ?? []).filter((pattern) => !paths.some((path) => isUnder(pattern, path)));
  const hidden = unseen.filter((path) => !isProse(path));
  const texts = [
    unused.length > 0 &&
      t`Nothing that unstick can render reads ${list(unused, 5)}, so it cannot tell what that change does.`,
    hidden.length > 0 && t`The repository's archive does not show the change to ${list(hidden, 5)}.`,
    idle.length > 0 && t`No file matches ${list(idle, 5)}. Check the paths.`,
  ];
  return texts.flatMap((text) => (text ? [{ text }] : []));
}

/** Makes the function that finds a changed file which was not rendered, and to which an object of a kind may have moved. */
export function hidingPlaces({ before, after }: Change, { unread, rendered }: Followed) {
  const failed = rendered.flatMap(({ problem, traces }) => (problem ? [...traces.after.paths] : []));
  const paths = [...unread, ...failed].filter(
    (path) => after.has(path) && after.get(path)?.id !== before.get(path)?.id,
  );
  return memoize((kind: string) => paths.find((path) => textIfAny(after.get(path))?.includes(kind) ?? true));
}

/**
 * A name that comes out of a render can hold a value from the cluster, such as a Secret's. This makes the function that
 * leaves out of a text whatever is not written in the repository.
 */
export function quoting({ before, after, given }: Change, { rendered, hasReadValues }: Followed): (text: Text) => Text {
  if (!hasReadValues) return (text) => text;
  const written = memoize(() => {
    const read = rendered.flatMap(({ traces }) => [...traces.before.paths, ...traces.after.paths]);
    const files = new Set(read.flatMap((path) => [before.get(path), after.get(path)]));
    const texts = [...files].map(textIfAny);
    const paths = [...before.keys(), ...after.keys()].flatMap((path) => [path, ...directoriesAbove(path)]);
    return { text: [...texts, JSON.stringify(given ?? '')].join('\n'), paths: new Set(paths) };
  });
  const isWritten = (code: string) =>
    written().paths.has(code) || code.split('/').every((name) => written().text.includes(name));
  return (text) =>
    text.map((span) => (typeof span === 'object' && 'code' in span && !isWritten(span.code) ? { code: '…' } : span));
}
