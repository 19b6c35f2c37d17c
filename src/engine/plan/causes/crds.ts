import { groups, unique } from '../../../collections.ts';
import { ANY_OBJECT, storageVersion } from '../../../kube/builtins.ts';
import { typeName } from '../../../kube/objects.ts';
import { list, t } from '../../../text/text.ts';
import { editCrd } from '../../actions/definitions.ts';
import { agree, named } from '../../phrases.ts';
import { holdsNamespace } from '../../scope.ts';
import { type Diagnose, type Finding, type Label, type Operation, targetsOf } from '../finding.ts';
import { marked, milestone } from '../order/milestones.ts';

/**
 * With a dead conversion webhook, objects are reachable only through the version they are stored in, which the
 * namespace controller does not use. Switching conversion off would also unblock them, but stores bystanders wrongly.
 */
export const conversion: Diagnose = ({ admission, bodies }) =>
  groups(admission.unconverted, ({ member }) => typeName(member.item.type)).map((same): Finding => {
    const { crd, member } = same[0];
    const { version } = member.item.type;
    const type = typeName(member.item.type);
    const members = unique(same.map((entry) => entry.member));
    const unwritable = same.filter(({ writable }) => !writable).map((entry) => entry.member);
    const storage = storageVersion(bodies.get(crd?.uid ?? ''));
    const provides = unwritable.flatMap(({ item: ref }) => [
      milestone.write({ verb: 'UPDATE', ref }),
      milestone.write({ verb: 'DELETE', ref }),
    ]);
    const label: Label = {
      key: `store ${crd?.name}`,
      say: (crds) => t`store ${named(crds)} as ${version} (put back afterwards)`,
    };
    const movable = crd && storage && storage !== version;
    const operations = targetsOf(unwritable).flatMap((target): Operation[] => {
      if (!movable) return [];
      const edits = [
        { version: storage, field: 'storage' as const, value: false },
        { version, field: 'storage' as const, value: true },
      ];
      const ref = unwritable[0]?.item ?? member.item;
      const action = editCrd(crd, edits, { verb: 'UPDATE', ref, target });
      return [{ action, label, needs: ['force'], targets: [target], argument: edits, provides, prepares: true }];
    });
    return {
      targets: targetsOf(members),
      cause: {
        kind: 'conversion',
        key: `conversion ${type}`,
        summary: t`The conversion webhook of ${type} fails, so ${named(members.map(({ item }) => item))} can be reached only through ${version}.`,
      },
      operations,
      blocks: unwritable.length > 0 && !movable,
      withholds: movable ? [] : provides,
    };
  });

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

/** The namespace controller skips a CRD that serves no version, and its objects stay in etcd for good. */
export const unserved: Diagnose = ({ scopes, bodies, etcd }) => {
  const entries = scopes.flatMap((scope) =>
    scope.unreadable.flatMap(({ crd, affects }) => (crd && affects === 'content' ? [{ scope, crd }] : [])),
  );
  return groups(entries, ({ crd }) => crd.uid).map((same) => {
    const { crd } = same[0];
    const version = storageVersion(bodies.get(crd.uid)) ?? '';
    const edits = [{ version, field: 'served' as const, value: true }];
    const label: Label = {
      key: `serve ${crd.name}`,
      say: (crds) => t`serve ${version} of ${named(crds)} to reach its objects (put back afterwards)`,
    };
    return {
      targets: same.map(({ scope }) => scope.index),
      cause: {
        kind: 'unserved',
        key: `unserved ${crd.name}`,
        summary: t`${crd.name} serves no version, so its objects here${etcd.state === 'verified' ? [] : t`, if there are any,`} can be neither seen nor deleted.`,
      },
      operations: same.map(({ scope }): Operation => {
        const itself = scope.members.some(({ item }) => item.uid === crd.uid);
        return {
          action: editCrd(crd, edits),
          prepares: true,
          label,
          needs: ['force'],
          targets: [scope.index],
          argument: edits,
          // Deleting the CRD would destroy objects that were never backed up.
          provides: itself ? [milestone.write({ verb: 'DELETE', ref: crd })] : [],
          optional: !itself && holdsNamespace(scope),
        };
      }),
    };
  });
};
