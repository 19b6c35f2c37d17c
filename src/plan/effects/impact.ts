import { uniqueBy } from '../../data/collections.ts';
import { type Impact, objectName } from '../../model/plan.ts';
import { excerpt } from '../../text/redact.ts';
import { whatIsLost } from './breaks.ts';
import type { Effects, Elsewhere } from './effects.ts';
import { sum } from './sum.ts';

/** Names what the cautions say in sentences. `coversAll`: no target is left out of these effects. */
export function impactOf(effects: Effects[], coversAll: boolean): Impact {
  const { incomplete, objects, data, pods, loadBalancers, callers, elsewhere, breaks } = sum(effects);
  return {
    complete: coversAll && !incomplete,
    objects: objects.map(({ item }) => objectName(item)),
    data: data.map(objectName),
    pods: pods.map(objectName),
    loadBalancers: loadBalancers.map(objectName),
    callers: callers.map(({ item }) => objectName(item)),
    breaks: uniqueBy(breaks, (one) => one.from.uid + whatIsLost(one)).map((one) => ({
      object: objectName(one.from),
      loses: whatIsLost(one),
      sure: !one.isPossible,
    })),
    elsewhere: elsewhere.map((effect) => ({
      kind: effect.kind,
      object: objectName(effect.item),
      finalizer: effect.finalizer,
      ...particulars(effect),
    })),
  };
}

function particulars(effect: Elsewhere) {
  switch (effect.kind) {
    case 'unknown':
      return {};
    case 'deletes':
      return { what: effect.what, identifiers: effect.identifiers.length ? effect.identifiers : undefined };
    case 'prunes': {
      const { remote, release, objects } = effect.pruning;
      return { cluster: excerpt(remote?.cluster ?? ''), release: release?.name, objects };
    }
  }
}
