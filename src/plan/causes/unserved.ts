import { editCrd } from '../../actions/edit-crd.ts';
import { groups } from '../../data/collections.ts';
import { storageVersion } from '../../kubernetes/crd.ts';
import { holdsNamespace } from '../../model/scope.ts';
import { t } from '../../text/text.ts';
import type { Diagnose } from '../finding.ts';
import type { Label, Operation } from '../operation.ts';
import { milestone } from '../order/milestones.ts';
import { named } from '../phrases.ts';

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
