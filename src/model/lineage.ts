import type { Member } from './scope.ts';

/** A member, then its parent, and so on. To ask something of every member, use the functions below. */
export function lineage(member: Member): Member[] {
  const line: Member[] = [];
  for (let one: Member | undefined = member; one; one = one.parent) line.push(one);
  return line;
}

/** Whether a member is there because a controller waits for it, or for something that it goes with. */
export const isInChain = (member: Member): boolean =>
  lineage(member).some(({ role }) => role === 'awaited' || role === 'blocker');

/**
 * Makes the function that derives a member's value from its parent's. Each is derived once, since owners can be
 * thousands deep.
 */
export function inherited<T>(derive: (member: Member, ofParent: T | undefined) => T): (member: Member) => T {
  const known = new Map<Member, T>();
  return (member) => {
    const missing: Member[] = [];
    for (let one: Member | undefined = member; one && !known.has(one); one = one.parent) missing.push(one);
    for (const one of missing.reverse()) known.set(one, derive(one, one.parent && known.get(one.parent)));
    return known.get(member) as T;
  };
}

type Search = (member: Member) => Member | undefined;

/** Makes the search for the first of a member's lineage that passes a test. */
export const firstInLineage = (test: (member: Member) => unknown): Search =>
  inherited<Member | undefined>((member, above) => (test(member) ? member : above));

/** The same for the last. */
export const lastInLineage = (test: (member: Member) => unknown): Search =>
  inherited<Member | undefined>((member, above) => above ?? (test(member) ? member : undefined));
