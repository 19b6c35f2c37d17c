import { referrersOf } from '../../graph/queries.ts';
import { storageOf } from '../../kubernetes/handles.ts';
import { claimOf, isLeftToProvisioner } from '../../kubernetes/storage.ts';
import { RECLAIM } from '../../model/leftover.ts';
import { t } from '../../text/text.ts';
import type { Diagnose } from '../finding.ts';
import { fullName } from '../phrases.ts';

/**
 * A run does not wait for a provisioner to delete a volume, and cannot tell a slow one from a dead one. So it records
 * each such volume, and `leftovers` lists those that are still there.
 */
export const reclaimed: Diagnose = ({ scopes, bodies, graph }) =>
  scopes.map((scope) => {
    const { index, members } = scope;
    const going = members.filter(({ role }) => role === 'reclaimed').map(({ item }) => item);
    const leftovers = [...going, ...referrersOf(graph, scope)].flatMap((item) => {
      const body = bodies.get(item.uid);
      const claim = claimOf(body);
      if (!claim || !isLeftToProvisioner(item, body)) return [];
      return {
        key: `${RECLAIM} ${item.name}`,
        text: t`${fullName(item)} was left to its provisioner, to be deleted with its data.`,
        commands: [],
        followUp: false,
        details: { uid: item.uid, claim, ...storageOf(body) },
      };
    });
    return { targets: [index], leftovers };
  });
