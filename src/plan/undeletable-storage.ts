import { VOLUME_CLEANUP } from '../model/builtins.ts';
import { digText } from '../model/objects.ts';
import { excerpt } from '../model/redact.ts';
import type { Member } from '../model/snapshot.ts';
import { t } from '../model/text.ts';
import { type Case, type Finding, type Label, on, targetsOf } from './finding.ts';
import { fullName, named } from './phrases.ts';

const giveUp: Label = {
  stage: 'remove finalizers',
  say: (subjects) => t`remove ${VOLUME_CLEANUP} from ${named(subjects)}, leaving the storage`,
};

/** Kubernetes keeps a volume whose storage it has failed to delete. Until it has failed, it is left to try. */
export function undeletableStorage({ bodies, isOverdue }: Case, marked: Member[]): Finding[] {
  return marked.flatMap((member): Finding[] => {
    const { item } = member;
    const status = (field: string) => digText(bodies.get(item.uid), 'status', field);
    if (status('phase') !== 'Failed' || !isOverdue(item.deletedAt)) return [];
    const action = { kind: 'remove-finalizer' as const, item, finalizer: VOLUME_CLEANUP };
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
