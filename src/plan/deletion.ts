import type { Member } from '../model/snapshot.ts';
import { type Operation, on } from './finding.ts';
import { token } from './tokens.ts';

/** Deletes a member. */
export const deletion = (member: Member, rest: Pick<Operation, 'label' | 'needs'> & Partial<Operation>): Operation => ({
  ...on(member),
  action: { kind: 'delete', item: member.item },
  argument: [],
  ...rest,
  provides: [
    ...(member.role === 'target' || member.role === 'holder' ? [token.deleted(member.item)] : []),
    ...(rest.provides ?? []),
  ],
});
