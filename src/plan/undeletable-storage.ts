import { removeFinalizer } from '../actions/remove-finalizer.ts';
import { VOLUME_CLEANUP } from '../model/builtins.ts';
import { digText } from '../model/objects.ts';
import { excerpt } from '../model/redact.ts';
import type { Member } from '../model/snapshot.ts';
import { t } from '../model/text.ts';
import type { Case, Finding } from './finding.ts';
import { type Label, on, targetsOf } from './operation.ts';
import { fullName, named } from './phrases.ts';

const giveUp: Label = {
  key: 'undeletable storage',
  say: (subjects) => t`remove ${VOLUME_CLEANUP} from ${named(subjects)}, leaving the storage`,
};

/** Kubernetes keeps a volume whose storage it has failed to delete. Until it has failed, it is left to try. */
export function undeletableStorage({ bodies, isOverdue }: Case, marked: Member[]): Finding[] {
  return marked.flatMap((member): Finding[] => {
    const { item } = member;
    const status = (field: string) => digText(bodies.get(item.uid), 'status', field);
    if (status('phase') !== 'Failed' || !isOverdue(item.deletedAt)) return [];
    const action = removeFinalizer(item, VOLUME_CLEANUP);
    const text = t`${fullName(item)}: Kubernetes could not delete its storage (${excerpt(status('message') ?? 'no reason given')}), so its data stays. The manifest in the backup says where.`;
    return [
      {
        targets: targetsOf([member]),
        operations: [
          {
            ...on(member),
            action,
            label: giveUp,
            needs: ['force'],
            argument: VOLUME_CLEANUP,
            overridesController: true,
          },
        ],
        leftovers: [{ key: `cleanup ${VOLUME_CLEANUP} ${item.name}`, text, commands: [], followUp: true }],
      },
    ];
  });
}
