import { removeFinalizer } from '../../actions/remove-finalizer.ts';
import { digText } from '../../data/dig.ts';
import { VOLUME_CLEANUP } from '../../kubernetes/builtins.ts';
import { storageOf } from '../../kubernetes/handles.ts';
import type { Member } from '../../model/scope.ts';
import { excerpt } from '../../text/redact.ts';
import { t } from '../../text/text.ts';
import type { Facts, Finding } from '../finding.ts';
import { type Label, on, targetsOf } from '../operation.ts';
import { fullName, named } from '../phrases.ts';

const giveUp: Label = {
  key: 'undeletable storage',
  say: (subjects) => t`remove ${VOLUME_CLEANUP} from ${named(subjects)}, leaving the storage`,
};

/** Kubernetes keeps a volume whose storage it has failed to delete. Until it has failed, it is left to try. */
export function undeletableStorage({ bodies, isOverdue }: Facts, marked: Member[]): Finding[] {
  return marked.flatMap((member): Finding[] => {
    const { item } = member;
    const status = (field: string) => digText(bodies.get(item.uid), 'status', field);
    if (status('phase') !== 'Failed' || !isOverdue(item.deletedAt)) return [];
    const action = removeFinalizer(item, VOLUME_CLEANUP);
    const text = t`${fullName(item)}: Kubernetes could not delete its storage (${excerpt(status('message') ?? 'no reason given')}), so its data stays. The manifest in the backup says where.`;
    const details = { volume: item.name, ...storageOf(bodies.get(item.uid)) };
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
        leftovers: [{ key: `cleanup ${VOLUME_CLEANUP} ${item.name}`, text, commands: [], followUp: true, details }],
      },
    ];
  });
}
