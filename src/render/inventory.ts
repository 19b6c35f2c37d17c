import { groups } from '../collections.ts';
import type { Inventory, ObjectName, Plan, Step, TreeNode } from '../engine/plan/types.ts';
import { count, flatten, list, type Text, t, words } from '../text/text.ts';
import { adviceItem } from './advice.ts';
import { bullets, code, type Document, fold, inline, joined, paragraph, section } from './document.ts';

type Group = Inventory['resources'][number];

const drawTree = (roots: TreeNode[]): string[] =>
  roots.flatMap(({ label, children }) => [label, ...drawBranches(children, '')]);

function drawBranches(nodes: TreeNode[], prefix: string): string[] {
  return nodes.flatMap(({ label, children }, at) => {
    const [branch, trunk] = at === nodes.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return [`${prefix}${branch}${label}`, ...drawBranches(children, prefix + trunk)];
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

const finalizerText = (each: Inventory['finalizers'][number]) =>
  t`${each.name} on ${each.kind} (${each.count}): ${each.controller}`;

/** The inventory with one item for each of its sections. */
export function inventorySummary({ inventory: { resources, finalizers, releases, etcd } }: Plan): Document {
  const kinds = groups(resources, ({ kind }) => kind).map((same) => {
    const names = same.flatMap((group) => group.names);
    return names.length > 3 ? t`${same[0].kind} (${names.length})` : t`${same[0].kind} ${list(names)}`;
  });
  const line = (heading: string, parts: Text[], shown: number) => {
    const more = parts.length > shown && t`${parts.length - shown} more, which ${'--details'} names`;
    return parts.length ? [inline`${words(heading)}: ${joined([...parts.slice(0, shown), more], ' · ')}`] : [];
  };
  return section(
    'Inventory',
    bullets([
      ...line('Resources', kinds, 15),
      ...line('Finalizers', finalizers.map(finalizerText), 10),
      ...line('Helm releases', releases, 3),
      ...etcd.map((advice) => adviceItem({ ...advice, text: t`etcd: ${advice.text}` })),
    ]),
  );
}

/** Each object that no step names is named here. */
export function inventorySections({ inventory, steps }: Plan): Document {
  const { resources, finalizers, releases, etcd } = inventory;
  const key = ({ kind, namespace, name }: ObjectName) => JSON.stringify([kind, namespace, name]);
  const named = new Set(steps.flatMap(objectsOf).map(key));
  const unnamed = resources
    .map((group) => ({ ...group, names: group.names.slice(5).filter((name) => !named.has(key({ ...group, name }))) }))
    .filter((group) => group.names.length);
  return [
    ...section('Resources', [
      ...bullets(resources.map(briefly)),
      ...paragraph(unnamed.length ? t`Those not named above or in a step:` : []),
      ...code(unnamed.flatMap(nameLines)),
    ]),
    ...section('Finalizers', bullets(finalizers.map(finalizerText))),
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
  return fold(`Inventory (${flatten(list(contents, 4))})`, inventorySections(plan));
}
