import { exempt } from '../../actions/exempt.ts';
import type { Block, Cover, Gate, Write } from '../../model/admission.ts';
import { Crds, isNamespaceTarget, minorVersion, Namespaces } from '../../model/builtins.ts';
import { groupBy, unique, uniqueBy } from '../../model/collections.ts';
import { is, refKey, typeName } from '../../model/objects.ts';
import { sh } from '../../model/shell.ts';
import { lineage, type Scope } from '../../model/snapshot.ts';
import { targetWords } from '../../model/target.ts';
import { type Text, t, words } from '../../model/text.ts';
import type { Case, Diagnose, Finding } from '../finding.ts';
import { milestone } from '../milestones.ts';
import type { Label, Operation } from '../operation.ts';
import { askFor, forKubectl, fullName, named } from '../phrases.ts';

/** Webhooks and policies that stop a write which the deletion needs. */
export const admission: Diagnose = (facts) =>
  facts.admission.blocks.flatMap((found): Finding[] => {
    const block = { ...found, writes: found.writes.filter((write) => !goesFirst(found, write)) };
    const { gate, failure, writes } = block;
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
        kind: gate.kind,
        key: `${gate.kind} ${gate.name}`,
        summary: t`The ${words(gate.kind)} ${gate.name} ${describe(block)}`,
        evidence: [
          t`It is configured in ${fullName(gate.item)}.`,
          ...(block.message && failure !== 'denies' ? [t`The API server says: ${block.message}`] : []),
        ],
      },
    };
    const dead = t`The webhook ${gate.name} stays dead, and goes on blocking others. Restore Service ${gate.backend ?? ''}, or remove it: ${askFor(gate.item)}`;
    const report: Finding = {
      targets: finding.targets,
      leftovers:
        failure === 'dead' && !facts.doomed.some(({ item }) => item.uid === gate.item.uid)
          ? [{ key: refKey(gate.item), text: dead, commands: [], followUp: true }]
          : [],
    };
    if (!hasMatchConditions(facts)) return [byHand(finding, block, provides), report];
    return [
      {
        ...finding,
        operations: exemptions(
          block,
          scopes,
          facts.admission.blocks.map((other) => other.gate).filter(({ name }) => name === gate.name),
        ),
      },
      report,
    ];
  });

/** A target's own webhooks are deleted before its other objects. */
function goesFirst({ gate }: Block, { member }: Write): boolean {
  return (
    !!member &&
    member.role !== 'record' &&
    member.scope.members.some(({ item, role }) => role === 'target' && item.uid === gate.item.uid)
  );
}

const hasMatchConditions = (facts: Case) => minorVersion(facts.cluster) >= 28;

function describe({ gate, failure, message = '', writes }: Block): Text {
  const own = writes.filter(({ target }) => target !== undefined).map(({ ref }) => ref);
  const what = t`${own.length ? t`changes to ${named(own)}` : []}${own.length && own.length < writes.length ? t`, and ` : []}${own.length < writes.length ? t`unstick's own lock and backup` : []}`;
  switch (failure) {
    case 'dead':
      return t`is dead (Service ${gate.backend ?? ''} does not exist) and blocks ${what}.`;
    case 'unreachable':
      return t`does not answer, or is not trusted, and so blocks ${what}.`;
    case 'slow':
      return t`times out before letting ${what} through.`;
    case 'denies':
      return t`denies ${what}. Somebody may mean that: ${message}`;
    case 're-adds':
      return t`sees ${what}, and a finalizer that is removed comes back.`;
    case 'spoils':
      return t`sees ${what}, which then fail validation.`;
  }
}

/** A dry run cannot tell namesakes apart, so only the last one's exemption is confirmed by one. */
function exemptions({ gate, failure, writes }: Block, scopes: Scope[], namesakes: Gate[]): Operation[] {
  const which = namesakes.length > 1 ? t` in ${named([gate.item])}` : [];
  const label: Label = {
    key: `exempt ${gate.item.uid} ${gate.index}`,
    say: () => t`exempt this deletion from ${gate.name}${which} (put back afterwards)`,
  };
  const byTarget = groupBy(writes, ({ target }) => target);
  const home = byTarget.get(undefined) ?? [];
  return scopes.flatMap((scope): Operation[] => {
    const own = byTarget.get(scope.index) ?? [];
    const confirm = [...own, ...home].find(({ ref, target }) => 'uid' in ref || target === undefined) ?? own[0];
    if (!confirm) return [];
    const provides = [...own.map(milestone.write), ...(home.length ? [milestone.home] : [])];
    return [
      {
        action: exempt(gate, coverFor(scope, own, home.length > 0), gate === namesakes.at(-1) ? confirm : undefined),
        prepares: true,
        label,
        needs: failure === 'dead' ? [] : ['force'],
        targets: [scope.index],
        argument: [gate.name, targetWords(scope.target)],
        optional: failure === 'slow',
        provides: failure === 'slow' ? [] : provides,
      },
    ];
  });
}

/** The narrowest description of these writes that also covers a controller's own repeats of them. */
function coverFor({ target }: Scope, writes: Write[], home: boolean): Cover {
  const cover: Cover = { namespaces: [], uids: [], types: [], named: [], home };
  for (const { verb, ref, member } of writes) {
    const container = member?.role === 'content' ? lineage(member)[1]?.item : undefined;
    if (verb === 'CREATE' || !('uid' in ref)) cover.named.push(ref);
    else if (isNamespaceTarget(target) && target.name === (is(ref, Namespaces) ? ref.name : ref.namespace))
      cover.namespaces.push(target.name);
    else if (container && is(container, Crds) && target.kind === 'object') cover.types.push(ref.type);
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

function byHand(finding: Finding, { gate, failure }: Block, withholds: string[]): Finding {
  const path = `/webhooks/${gate.index}/${failure === 'dead' || failure === 'unreachable' ? 'failurePolicy' : 'rules'}`;
  const patch = JSON.stringify([{ op: 'replace', path, value: path.endsWith('rules') ? [] : 'Ignore' }]);
  const advice = {
    text: t`This Kubernetes is too old to exempt one deletion. Save the webhook, switch it off for the whole cluster, ask again, and then put it back.`,
    commands: [
      `kubectl get ${forKubectl(gate.item)} -o yaml > webhook.yaml`,
      `kubectl patch ${forKubectl(gate.item)} ${sh`--type=json -p ${patch}`}`,
      "grep -v '^  resourceVersion:' webhook.yaml | kubectl replace -f -",
    ],
  };
  return { ...finding, cause: finding.cause && { ...finding.cause, advice }, blocks: failure !== 'slow', withholds };
}
