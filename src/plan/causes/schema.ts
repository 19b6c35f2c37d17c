import { editCrd } from '../../actions/edit-crd.ts';
import { groups, unique } from '../../data/collections.ts';
import { ANY_OBJECT } from '../../kubernetes/crd.ts';
import { typeName } from '../../kubernetes/objects.ts';
import { list, t } from '../../text/text.ts';
import type { Diagnose } from '../finding.ts';
import { type Label, type Operation, targetsOf } from '../operation.ts';
import { marked, milestone } from '../order/milestones.ts';
import { agree, named } from '../phrases.ts';

/** Objects that fail a schema tightened since they were written. A repair, if one was found, rides on the finalizer's step. */
export const schema: Diagnose = ({ admission }) =>
  groups(admission.invalid, ({ member }) => typeName(member.item.type)).map((same) => {
    const { type } = same[0].member.item;
    const items = same.map(({ member }) => member.item);
    const fields = unique(same.flatMap((entry) => entry.fields));
    const label: Label = {
      key: `schema ${typeName(type)}`,
      say: (crds) => t`switch off validation in ${named(crds)} for a moment`,
    };
    const edits = [{ version: type.version, field: 'schema' as const, value: ANY_OBJECT }];
    return {
      targets: targetsOf(same.map(({ member }) => member)),
      cause: {
        kind: 'schema',
        key: `schema ${typeName(type)}`,
        summary: t`${named(items)} ${agree(items, 'fails', 'fail')} the CRD's current schema${fields.length ? t` (${list(fields)})` : []}, so even removing a finalizer is refused.`,
      },
      operations: same.flatMap(({ member, crd, repair }): Operation[] => {
        if (repair || !crd) return [];
        const confirm = {
          verb: 'UPDATE' as const,
          ref: member.item,
          finalizer: member.item.finalizers[0],
          target: member.scope.index,
        };
        return [
          {
            action: editCrd(crd, edits, confirm),
            label,
            needs: ['force'],
            targets: [member.scope.index],
            argument: edits,
            provides: [milestone.write(confirm)],
            after: [marked(member.item)],
          },
        ];
      }),
    };
  });
