import { groups, unique } from '../../model/collections.ts';
import { storageVersion } from '../../model/crd.ts';
import { typeName } from '../../model/objects.ts';
import { t } from '../../model/text.ts';
import { type Diagnose, type Finding, type Label, type Operation, targetsOf } from '../finding.ts';
import { named } from '../phrases.ts';
import { token } from '../tokens.ts';

/**
 * With a dead conversion webhook, objects are reachable only through the version they are stored in, which the
 * namespace controller does not use. Switching conversion off would also unblock them, but stores bystanders wrongly.
 */
export const conversion: Diagnose = ({ admission, bodies }) =>
  groups(admission.unconverted, ({ member }) => typeName(member.item.type)).map((same): Finding => {
    const { crd, member } = same[0];
    const { version } = member.item.type;
    const members = unique(same.map((entry) => entry.member));
    const unwritable = same.filter(({ writable }) => !writable).map((entry) => entry.member);
    const storage = storageVersion(bodies.get(crd?.uid ?? ''));
    const provides = unwritable.flatMap(({ item: ref }) => [
      token.write({ verb: 'UPDATE', ref }),
      token.write({ verb: 'DELETE', ref }),
    ]);
    const label: Label = {
      stage: 'change a CRD',
      say: (crds) => t`store ${named(crds)} as ${version} (put back afterwards)`,
    };
    const movable = crd && storage && storage !== version;
    const operations = targetsOf(movable ? unwritable : []).flatMap((target): Operation[] => {
      if (!movable) return [];
      const edits = [
        { version: storage, field: 'storage' as const, value: false },
        { version, field: 'storage' as const, value: true },
      ];
      const ref = unwritable[0]?.item ?? member.item;
      const action = { kind: 'edit-crd' as const, item: crd, edits, confirm: { verb: 'UPDATE' as const, ref, target } };
      return [{ action, label, needs: ['force'], targets: [target], argument: edits, provides }];
    });
    return {
      targets: targetsOf(members),
      cause: {
        kind: 'conversion',
        key: `conversion ${typeName(member.item.type)}`,
        summary: t`The conversion webhook of ${typeName(member.item.type)} fails, so ${named(members.map(({ item }) => item))} can be reached only through ${version}.`,
      },
      operations,
      blocks: unwritable.length > 0 && !movable,
      withholds: movable ? [] : provides,
    };
  });
