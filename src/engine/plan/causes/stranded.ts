import { groups } from '../../../collections.ts';
import { ANY_OBJECT, Crds, marks, Namespaces } from '../../../kube/builtins.ts';
import { type Item, type Manifest, type Ref, type ResourceType, typeName } from '../../../kube/objects.ts';
import { count, t } from '../../../text/text.ts';
import { recreate } from '../../actions/definitions.ts';
import { agree, askFor, named, tally } from '../../phrases.ts';
import { containerType, isNamespaceTarget, type Scope } from '../../scope.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { type Label, targetsOf } from '../finding.ts';
import { milestone } from '../order/milestones.ts';

const label: Label = { key: 'recreate', say: (subjects) => t`recreate ${named(subjects)} and delete it properly` };

/** Objects that outlived a namespace or CRD whose deletion was forced. */
export const stranded: Diagnose = (facts) => [
  ...facts.scopes.flatMap((scope) => [...forcedAway(scope), ...hidden(scope)]),
  ...outside(facts),
];

/** The API refuses to change stranded objects until their container exists again. */
function forcedAway(scope: Scope): Finding[] {
  const { target, root, index, members, deletion } = scope;
  const type = containerType(target);
  const content = members.filter(({ role }) => role === 'content');
  const waitsForDelete = root ? root.deletedAt === undefined : content.length > 0;
  if (!type || deletion.state !== 'forced' || !waitsForDelete) return [];
  const ref = { type, name: target.name };
  const items = content.map(({ item }) => item);
  const metadata = { name: target.name, annotations: { [marks.recreated]: 'true' } };
  const manifest = type === Crds && !root ? minimalCrd(metadata, items) : { metadata };
  const grants = items.some((item) => item.type.kind === 'RoleBinding') ? t` Its RoleBindings still grant access.` : [];
  return [
    {
      targets: [index],
      cause: {
        kind: 'stranded',
        key: `stranded ${typeName(type)}/${target.name}`,
        summary: t`${named([ref])} was forced away, and left ${tally(items)} stranded.${grants}`,
      },
      operations: [
        {
          action: recreate(ref, manifest),
          label,
          needs: type === Crds ? ['force'] : [],
          targets: [index],
          argument: [],
          provides: [milestone.begun(index)],
        },
      ],
    },
  ];
}

function minimalCrd(metadata: Manifest['metadata'], instances: Item[]): Manifest {
  const types = groups(instances, ({ type }) => type.version).map(([{ type }]): ResourceType => type);
  const { group = '', resource: plural, kind, namespaced } = types[0] ?? {};
  const approval: Record<string, string> = /(^|\.)(k8s|kubernetes)\.io$/.test(group)
    ? { 'api-approved.kubernetes.io': 'unapproved, for deletion only' }
    : {};
  return {
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...approval } },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { plural, kind },
      versions: types.map(({ version: name }, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: ANY_OBJECT,
      })),
    },
  };
}

/** Bringing a CRD back reaches into every namespace, so it is a target of its own. */
const hidden = ({ hidden, index, root }: Scope): Finding[] =>
  hidden.map(({ type, keys }) => ({
    targets: [index],
    cause: {
      kind: 'stranded',
      key: `stranded ${typeName(Crds)}/${type}`,
      summary: t`etcd holds ${count(keys.length, 'object')} of ${type} here, whose CRD was forced away. Ask for ${askFor({ type: Crds, name: type })}.`,
    },
    blocks: !root,
  }));

/** An object in a vanished namespace, reached through some other target. */
function outside({ doomed, namespaces }: Facts): Finding[] {
  const lost = doomed.filter(
    ({ item, scope }) => item.namespace && !namespaces.has(item.namespace) && !isNamespaceTarget(scope.target),
  );
  return groups(
    lost.filter(({ item }) => item.finalizers.length),
    ({ item }) => item.namespace,
  ).map((members) => {
    const items = members.map(({ item }) => item);
    const namespace: Ref = { type: Namespaces, name: members[0].item.namespace ?? '' };
    return {
      targets: targetsOf(members),
      cause: {
        kind: 'stranded',
        key: `stranded namespaces/${namespace.name}`,
        summary: t`${named(items)} ${agree(items, 'is', 'are')} stranded in the vanished namespace ${namespace.name}, where nothing can be changed. Ask for ${askFor(namespace)}.`,
      },
      blocks: members.some(({ stored }) => !stored),
      withholds: items.map((ref) => milestone.write({ verb: 'UPDATE', ref })),
    };
  });
}
