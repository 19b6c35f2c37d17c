import { exempt } from '../../actions/exempt.ts';
import { targetWords } from '../../commands/words.ts';
import { groupBy, unique, uniqueBy } from '../../data/collections.ts';
import { Crds, namespaceOf } from '../../kubernetes/builtins.ts';
import { is, refKey, typeName } from '../../kubernetes/objects.ts';
import type { Block, Cover } from '../../model/admission.ts';
import { isNamespaceTarget, type Scope, type Write } from '../../model/scope.ts';
import { t } from '../../text/text.ts';
import type { Facts } from '../finding.ts';
import type { Label, Operation } from '../operation.ts';
import { milestone } from '../order/milestones.ts';
import { named } from '../phrases.ts';

/** A dry run cannot tell namesakes apart, so only the last one's exemption is confirmed by one. */
export function exemptions(facts: Facts, block: Block, scopes: Scope[]): Operation[] {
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
