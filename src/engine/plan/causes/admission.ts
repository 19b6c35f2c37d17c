import { groupBy, unique, uniqueBy } from '../../../collections.ts';
import { Crds, minorVersion, namespaceOf } from '../../../kube/builtins.ts';
import { is, refKey, typeName } from '../../../kube/objects.ts';
import { targetWords } from '../../../syntax/words.ts';
import { sh, type Text, t, words } from '../../../text/text.ts';
import { exempt } from '../../actions/exempt.ts';
import { askFor, forKubectl, fullName, named } from '../../phrases.ts';
import { isNamespaceTarget, type Scope, type Write } from '../../scope.ts';
import type { Block, Cover } from '../../snapshot.ts';
import type { Diagnose, Facts, Finding, Label, Operation } from '../finding.ts';
import { type Milestone, milestone } from '../order/milestones.ts';
import { teardownOf } from '../teardown/teardown.ts';

/** Webhooks and policies that stop a write which the deletion needs. */
export const admission: Diagnose = (facts) =>
  facts.admission.blocks.flatMap((found): Finding[] => {
    const block = { ...found, writes: found.writes.filter((write) => !goesFirst(facts, found, write)) };
    const { interceptor, failure, writes } = block;
    if (!writes.length) return [];
    const home = writes.some(({ target }) => target === undefined);
    const blocked = new Set(writes.map(({ target }) => target));
    const scopes = facts.scopes.filter(({ index, members }) => blocked.has(index) || (home && members.length));
    const provides =
      failure === 'slow'
        ? []
        : writes.map((write) => (write.target === undefined ? milestone.home : milestone.write(write)));
    const finding: Finding = {
      targets: scopes.map(({ index }) => index),
      cause: {
        kind: interceptor.kind,
        key: `${interceptor.kind} ${interceptor.name}`,
        summary: t`The ${words(interceptor.kind)} ${interceptor.name} ${describe(block)}`,
        evidence: [
          t`It is configured in ${fullName(interceptor.item)}.`,
          ...(block.message && failure !== 'denies' ? [t`The API server says: ${block.message}`] : []),
        ],
      },
    };
    const dead = t`The webhook ${interceptor.name} stays dead, and goes on blocking others. Restore Service ${interceptor.backend ?? ''}, or remove it: ${askFor(interceptor.item)}`;
    const report: Finding = {
      targets: finding.targets,
      leftovers:
        failure === 'dead' && !facts.doomed.some(({ item }) => item.uid === interceptor.item.uid)
          ? [
              {
                key: refKey(interceptor.item),
                text: dead,
                commands: [],
                followUp: true,
                urgency: 'high',
                details: { uid: interceptor.item.uid },
              },
            ]
          : [],
    };
    if (!hasMatchConditions(facts)) return [byHand(finding, block, provides), report];
    return [{ ...finding, operations: exemptions(facts, block, scopes) }, report];
  });

/** A target's own webhooks are deleted before its other objects. */
function goesFirst(facts: Facts, { interceptor }: Block, { member }: Write): boolean {
  if (!member || member.role === 'record') return false;
  const role = member.scope.members.find(({ item }) => item.uid === interceptor.item.uid)?.role;
  return role === 'target' || (role === 'caller' && !teardownOf(facts).goesEarly(member));
}

const hasMatchConditions = (facts: Facts) => minorVersion(facts.cluster) >= 28;

function whatIsWritten(writes: Write[]): Text {
  const refs = writes.filter(({ target }) => target !== undefined).map(({ ref }) => ref);
  const home = t`unstick's own lock and backup`;
  if (!refs.length) return home;
  const changes = t`changes to ${named(refs)}`;
  return refs.length < writes.length ? t`${changes}, and ${home}` : changes;
}

function describe({ interceptor, failure, message = '', writes }: Block): Text {
  const what = whatIsWritten(writes);
  switch (failure) {
    case 'dead':
      return t`is dead (Service ${interceptor.backend ?? ''} does not exist) and blocks ${what}.`;
    case 'unreachable':
      return t`does not answer, or is not trusted, and so blocks ${what}.`;
    case 'slow':
      return t`times out before letting ${what} through.`;
    case 'denies':
      return t`denies ${what}. Somebody may mean that: ${message}`;
    case 'unconfigured':
      return t`cannot find its parameters, and so denies ${what}.`;
    case 're-adds':
      return t`sees ${what}, and a finalizer that is removed comes back.`;
    case 'spoils':
      return t`sees ${what}, which then fail validation.`;
  }
}

function byHand(finding: Finding, { interceptor, failure }: Block, withholds: Milestone[]): Finding {
  const path = `/webhooks/${interceptor.index}/${failure === 'dead' || failure === 'unreachable' ? 'failurePolicy' : 'rules'}`;
  const patch = JSON.stringify([{ op: 'replace', path, value: path.endsWith('rules') ? [] : 'Ignore' }]);
  const advice = {
    text: t`This Kubernetes is too old to exempt one deletion. Save the webhook, switch it off for the whole cluster, ask again, and then put it back.`,
    commands: [
      `kubectl get ${forKubectl(interceptor.item)} -o yaml > webhook.yaml`,
      `kubectl patch ${forKubectl(interceptor.item)} ${sh`--type=json -p ${patch}`}`,
      "grep -v '^  resourceVersion:' webhook.yaml | kubectl replace -f -",
    ],
  };
  return { ...finding, cause: finding.cause && { ...finding.cause, advice }, blocks: failure !== 'slow', withholds };
}

/** A dry run cannot tell namesakes apart, so only the last one's exemption is confirmed by one. */
function exemptions(facts: Facts, block: Block, scopes: Scope[]): Operation[] {
  const { interceptor, failure, writes } = block;
  const { blocks } = facts.admission;
  const namesakes = blocks.map((other) => other.interceptor).filter(({ name }) => name === interceptor.name);
  const blockingHome = blocks.filter(({ writes }) => writes.some(({ target }) => target === undefined));
  const guardsHome = ({ ref }: Write) => blockingHome.some((other) => other.interceptor.item === ref);
  const which = namesakes.length > 1 || interceptor.unconfigured ? t` in ${named([interceptor.item])}` : [];
  const label: Label = {
    key: `exempt ${interceptor.item.uid} ${interceptor.index}`,
    say: () => t`exempt this deletion from ${interceptor.name}${which} (put back afterwards)`,
  };
  const byTarget = groupBy(writes, ({ target }) => target);
  const home = byTarget.get(undefined) ?? [];
  return scopes.flatMap((scope): Operation[] => {
    const own = byTarget.get(scope.index) ?? [];
    const confirm = [...own, ...home].find(({ ref, target }) => 'uid' in ref || target === undefined) ?? own[0];
    if (!confirm) return [];
    const provides = [...own.map(milestone.write), ...(home.length || own.some(guardsHome) ? [milestone.home] : [])];
    return [
      {
        action: exempt(
          interceptor,
          interceptor.unconfigured ? coarseCover([...own, ...home]) : coverFor(scope, own, home.length > 0),
          interceptor === namesakes.at(-1) ? confirm : undefined,
        ),
        prepares: true,
        label,
        needs: isAccident(facts, failure, [...own, ...home]) ? [] : ['force'],
        targets: [scope.index],
        argument: [interceptor.name, targetWords(scope.target)],
        optional: failure === 'slow',
        provides: failure === 'slow' ? [] : provides,
      },
    ];
  });
}

/** Nobody means a dead webhook, nor that a policy without parameters should hold a namespace that is going. */
function isAccident({ namespaces }: Facts, failure: Block['failure'], writes: Write[]): boolean {
  const isGoing = ({ ref }: Write) => namespaces.get(namespaceOf(ref) ?? '')?.deletedAt !== undefined;
  return failure === 'dead' || (failure === 'unconfigured' && writes.every(isGoing));
}

/** Without match conditions, objects can be told apart only by their namespace, or by name if they have none. */
function coarseCover(writes: Write[]): Cover {
  const refs = writes.map(({ ref }) => ref);
  const named = uniqueBy(
    refs.filter((ref) => !namespaceOf(ref)),
    refKey,
  );
  return {
    namespaces: unique(refs.flatMap((ref) => namespaceOf(ref) ?? [])),
    uids: [],
    types: [],
    named,
    home: false,
  };
}

/** The narrowest description of these writes that also covers a controller's own repeats of them. */
function coverFor({ target, isBundle }: Scope, writes: Write[], home: boolean): Cover {
  const cover: Cover = { namespaces: [], uids: [], types: [], named: [], home };
  for (const { verb, ref, member } of writes) {
    const container = member?.role === 'content' ? member.parent?.item : undefined;
    if (verb === 'CREATE' || !('uid' in ref)) cover.named.push(ref);
    else if (isNamespaceTarget(target) && target.name === namespaceOf(ref)) cover.namespaces.push(target.name);
    else if (container && is(container, Crds) && !isBundle) cover.types.push(ref.type);
    else cover.uids.push(ref.uid);
  }
  return {
    ...cover,
    namespaces: unique(cover.namespaces),
    uids: unique(cover.uids),
    types: uniqueBy(cover.types, typeName),
    named: uniqueBy(cover.named, refKey),
  };
}
