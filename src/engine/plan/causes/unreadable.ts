import { groups, unique, uniqueBy } from '../../../collections.ts';
import type { Rules } from '../../../config/rules.ts';
import { Namespaces, trueConditions } from '../../../kube/builtins.ts';
import { is, typeName } from '../../../kube/objects.ts';
import { isRemovable } from '../../../kube/reading.ts';
import { storageKinds } from '../../../kube/storage.ts';
import { excerpt } from '../../../text/redact.ts';
import { list, listOf, type Text, t } from '../../../text/text.ts';
import { agree, named } from '../../phrases.ts';
import { type Gap, holdsNamespace, isFinished, leavesUnknown, type Scope } from '../../scope.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';

/** What could not be read. What it holds is unknown, never empty. */
export const unreadable: Diagnose = ({ scopes, rules, provisional }) => {
  // A provisional plan lists these by themselves.
  const stops = ({ reason }: Gap) => !(provisional && reason === 'forbidden');
  const gaps = scopes.flatMap((scope) =>
    // One read can serve several purposes, and the gravest decides.
    uniqueBy(
      scope.unreadable.filter(stops).toSorted((a, b) => gravity(b) - gravity(a)),
      ({ type }) => type,
    ).flatMap((gap) => (isClearedFirst(gap, scope) ? [] : { ...gap, scope })),
  );
  return groups(gaps, (gap) => `${gap.reason} ${gap.affects} ${holdsNamespace(gap.scope)}`).flatMap(
    (same): Finding[] => {
      const [gap] = same;
      const affected = unique(same.map(({ scope }) => scope));
      const targets = affected.map(({ index }) => index);
      if (gap.reason === 'too-large') return [tooLarge(affected, rules)];

      const types = unique(same.map(({ type }) => type));
      const what = t`${list(types)} cannot be read`;
      if (gap.affects === 'report') {
        const text = t`${what}, so more may be left behind than is listed here. It says: ${gap.message}`;
        return [{ targets, leftovers: [{ key: `unreadable ${types[0]}`, text, commands: [], followUp: true }] }];
      }
      if (!leavesUnknown(gap)) {
        return [
          { targets, notes: [t`${what} by anyone, so any dependents there stay for now, unseen: ${gap.message}`] },
        ];
      }
      // The steps of these causes come first, and the others wait for them.
      if (gap.reason === 'unavailable' && holdsNamespace(gap.scope)) return [];
      if (gap.reason === 'unserved') return [];

      const cause = {
        kind: 'unreadable' as const,
        key: `unreadable ${types[0]}`,
        summary: t`${what}, so what is there is unknown: ${gap.message}`,
        evidence: types.length > 3 ? [t`Unreadable: ${list(types, 300)}`] : [],
      };
      const hasOwnCause = gap.reason === 'storage' && gap.affects === 'content';
      const refusal = t`${what}, so what this deletion destroys can be neither shown nor backed up. No flag overrides that. ${wayOut(gap)}`;
      return [
        { targets, cause: hasOwnCause ? undefined : cause, blocks: true },
        { targets: affected.flatMap((scope) => (isFinished(scope) ? [] : scope.index)), refusal },
      ];
    },
  );
};

/** The listing fails for a value that a step deletes, and the other steps wait for that. */
const isClearedFirst = ({ reason, type }: Gap, { corrupt }: Scope) =>
  reason === 'storage' &&
  corrupt.some(
    (value) => !value.revision && isRemovable(value) && [typeName(value.ref.type), value.key].includes(type),
  );

const gravity = ({ affects }: Gap) => ['report', 'effects', 'content'].indexOf(affects);

function wayOut({ reason, affects }: Gap): Text {
  if (reason === 'forbidden') return t`${'unstick init'} prints the RBAC that unstick needs.`;
  if (reason === 'conversion') return t`Repair its conversion webhook, or give unstick access to etcd.`;
  if (reason === 'storage' && affects !== 'content')
    return t`Clear the undecodable value first: ${'unstick scan'} finds it.`;
  return t`Ask again once it can be read.`;
}

function tooLarge(scopes: Scope[], { objectLimit }: Rules): Finding {
  const names = listOf(scopes, ({ target }) => target.name, 10);
  const summary = t`${names} cannot be planned: that would involve more than ${objectLimit} objects, the most that one plan holds.`;
  return {
    targets: scopes.map(({ index }) => index),
    cause: { kind: 'too-large', key: 'too-large', summary },
    refusal: t`${summary} Ask for fewer targets, or delete the bulk with ${'kubectl delete TYPE --all'} first.`,
  };
}

/** What a provisional plan can still tell of the things that it may not read. */
export const limitedRights: Diagnose = (facts) => {
  if (!facts.provisional) return [];
  const scopes = facts.scopes.filter((scope) => !isFinished(scope));
  return [
    { targets: scopes.map(({ index }) => index), cautions: unknownData(scopes), notes: reported(facts, scopes) },
    ...facts.scopes
      .filter(({ state }) => state === 'gone')
      .map(({ index, title }) => ({
        targets: [index],
        notes: [t`Nothing of ${title} was found in what these credentials may read. Check the name.`],
      })),
    ...(facts.apiServices.length ? [] : silentApis(scopes.filter(holdsNamespace))),
  ];
};

/** A claim's reclaim policy is on its volume, which belongs to no namespace. */
function unknownData(scopes: Scope[]): Text[] {
  return storageKinds.flatMap(({ claim, data }) => {
    const claims = scopes
      .filter(({ unreadable }) => unreadable.some(({ type }) => type === typeName(data)))
      .flatMap(({ members }) => members.map(({ item }) => item))
      .filter((item) => is(item, claim));
    if (!claims.length) return [];
    return [
      t`The data of ${named(claims)} may be destroyed. That depends on the policy of ${agree(claims, 'its', 'each')} ${data.kind}, which could not be read.`,
    ];
  });
}

/** The namespace controller sees every type, and says what it still waits for. */
function reported({ bodies }: Facts, scopes: Scope[]): Text[] {
  const namespaces = scopes.flatMap(({ root }) => (root && is(root, Namespaces) ? root : []));
  // A scan can have hundreds.
  return namespaces
    .slice(0, 5)
    .flatMap((item) =>
      trueConditions(bodies.get(item.uid)).map(({ message = '' }) => t`${named([item])} reports: ${excerpt(message)}`),
    );
}

/** Discovery shows everybody which APIs are down, though not whether their APIServices are dead. */
function silentApis(scopes: Scope[]): Finding[] {
  const gaps = scopes.flatMap(({ unreadable }) => unreadable.filter(({ reason }) => reason === 'unavailable'));
  return unique(gaps.map(({ type }) => type)).map((api) => ({
    targets: scopes.map(({ index }) => index),
    cause: {
      kind: 'apiservice',
      key: `apiservice ${api.split('/').reverse().join('.')}`,
      summary: t`The API ${api} is not answering, and no namespace can finish deleting until it does. Its APIService could not be read.`,
    },
  }));
}
