import { groups } from '../data/collections.ts';
import type { Inventory, ObjectName, Plan, Step, TreeNode } from '../model/plan.ts';
import { count, flatten, list, t } from '../text/text.ts';
import { adviceItem } from './advice.ts';
import { bullets, code, type Document, fold, paragraph, section } from './document.ts';

type Group = Inventory['resources'][number];

function drawTree(nodes: TreeNode[], prefix?: string): string[] {
  return nodes.flatMap(({ label, children }, at) => {
    const [branch, trunk] = prefix === undefined ? ['', ''] : at === nodes.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return [`${prefix ?? ''}${branch}${label}`, ...drawTree(children, `${prefix ?? ''}${trunk}`)];
  });
}

export const treeFold = ({ inventory }: Plan): Document => fold('What holds what', code(drawTree(inventory.tree)));

const grouped = (objects: ObjectName[]): Group[] =>
  groups(objects, ({ kind, namespace }) => JSON.stringify([kind, namespace])).map((same) => ({
    ...same[0],
    names: same.map(({ name }) => name),
  }));

/** Several names to a line, so that ten thousand of them take few comments. */
function nameLines({ kind, namespace, names }: Group): string[] {
  const lines = [`${kind}${namespace ? ` in ${namespace}` : ''} (${flatten(t`${names.length}`)})`];
  for (const [at, name] of names.entries()) {
    const longer = `${lines.at(-1)}  ${name}`;
    if (at && longer.length <= 80) lines[lines.length - 1] = longer;
    else lines.push(`  ${name}`);
  }
  return lines;
}

const objectsOf = (step: Step) => step.changes.map((change) => change.object);

/** Names every object that each step changes. */
export function changesFold({ steps }: Plan): Document {
  const total = steps.reduce((sum, step) => sum + step.changes.length, 0);
  const lines = steps.flatMap((step) => [
    `Step ${step.number}`,
    ...grouped(objectsOf(step)).flatMap((group) => nameLines(group).map((line) => `  ${line}`)),
  ]);
  return fold(`Every object of every step (${flatten(count(total, 'change'))})`, code(lines));
}

const briefly = ({ kind, namespace, names }: Group) =>
  t`${kind}${namespace ? t` in ${namespace}` : []} (${names.length}): ${list(names, 5)}`;

/** With `complete`, each object that no step names is named here. */
export function inventorySections({ inventory, steps }: Plan, complete: boolean): Document {
  const { resources, finalizers, releases, etcd } = inventory;
  const key = ({ kind, namespace, name }: ObjectName) => JSON.stringify([kind, namespace, name]);
  const named = new Set(steps.flatMap(objectsOf).map(key));
  const unnamed = (complete ? resources : [])
    .map((group) => ({ ...group, names: group.names.slice(5).filter((name) => !named.has(key({ ...group, name }))) }))
    .filter((group) => group.names.length);
  const shown = complete ? resources : resources.slice(0, 15);
  return [
    ...section('Resources', [
      ...bullets(shown.map(briefly)),
      ...paragraph(shown.length < resources.length ? t`and ${resources.length - shown.length} more kinds` : []),
      ...paragraph(unnamed.length ? t`Those not named above or in a step:` : []),
      ...code(unnamed.flatMap(nameLines)),
    ]),
    ...section(
      'Finalizers',
      bullets(finalizers.map((each) => t`${each.name} on ${each.kind} (${each.count}): ${each.controller}`)),
    ),
    ...section('Helm releases', bullets(releases)),
    ...section('etcd', bullets(etcd.map(adviceItem))),
  ];
}

export function inventoryFold(plan: Plan): Document {
  const { resources, finalizers, releases, etcd } = plan.inventory;
  const total = resources.reduce((sum, group) => sum + group.names.length, 0);
  const contents = [
    count(total, 'resource'),
    ...(finalizers.length ? [count(finalizers.length, 'finalizer')] : []),
    ...(releases.length ? [count(releases.length, 'release')] : []),
    ...(etcd.some(({ commands }) => commands.length) ? [t`etcd commands`] : []),
  ];
  return fold(`Inventory (${flatten(list(contents, 4))})`, inventorySections(plan, true));
}
