import { isVerified } from '../../src/engine/plan/types.ts';
import { decide } from '../../src/engine/run/decide.ts';
import { addEvent, noResults } from '../../src/engine/run/results.ts';
import { t } from '../../src/text/text.ts';
import { NOW, planFor } from '../support/snapshots.ts';

const MOST_DECISIONS = 500;

/** Just enough of a deletion to give `decide` something to react to. It proves nothing about Kubernetes. */
function openWorld() {
  const changes = new Map();
  function current(given) {
    const item = { ...given, ...changes.get(given.uid) };
    const isHeld = item.finalizers.length > 0 || item.content.some(current);
    return item.deletedAt !== undefined && !isHeld ? undefined : item;
  }
  const change = ({ uid }, fields) => changes.set(uid, { ...changes.get(uid), ...fields });
  function apply({ kind, subject, removes }, now) {
    const item = current(subject);
    if (!item) return 'unneeded';
    if (kind === 'delete') {
      for (const one of [item, ...item.content]) change(one, { deletedAt: current(one)?.deletedAt ?? now });
    }
    if (kind === 'set-status') change(item, { labels: { ...item.labels, status: 'uninstalling' } });
    if (removes) change(item, { finalizers: item.finalizers.filter((name) => name !== removes) });
    return 'changed';
  }
  function stateOf(item) {
    if (!current(item)) return 'gone';
    return current(item).deletedAt === undefined ? 'live' : 'marked';
  }
  return { current, apply, stateOf };
}

/**
 * Does what `decide` says, as `run/loop.ts` would. `failures` has the cause with which each operation in turn fails, if
 * it does. `onPerform` is called before each operation.
 */
export function simulate(situation, approval, { failures = [], onPerform = (_) => {} } = {}) {
  const { current, apply, stateOf } = openWorld();
  const events = [];
  const causes = [...failures];
  let now = NOW;
  let planned = planFor(situation);
  const add = (event) => events.push({ ...event, at: now });

  for (let turn = 0; turn < MOST_DECISIONS; turn++) {
    now += 100;
    const results = resultsOf(events);
    const next = decide(planned, approval, results, now, NOW + 120_000);
    switch (next.kind) {
      case 'inspect': {
        const webhook = results.borrowed.length ? undefined : situation.webhook;
        planned = planFor({ ...situation, webhook, current, now }, results.borrowed);
        add({ kind: 'inspected', unfinished: planned.plan.targets.filter((one) => !isVerified(one)).length });
        break;
      }
      case 'perform':
        for (const node of next.nodes) {
          onPerform({ node, planned, events, stateOf });
          const cause = causes.shift();
          const result = cause ? { outcome: 'failed', error: t`No.`, cause } : { outcome: apply(node.action, now) };
          add({ kind: 'performed', node, result, milliseconds: 100 });
        }
        break;
      case 'check': {
        const items = next.conditions.flatMap((condition) => condition.items);
        add({ kind: 'checked', states: new Map(items.map((item) => [item.uid, stateOf(item)])) });
        break;
      }
      case 'wait': {
        const woken = next.conditions.some((all) => all.every((condition) => holds(condition, stateOf)));
        now += woken ? 1000 : next.milliseconds;
        add({ kind: 'waited', woken });
        break;
      }
      default:
        return { outcome: next.kind, planned, results, now };
    }
  }
  throw new Error(`The run had not ended after ${MOST_DECISIONS} decisions.`);
}

export const holds = ({ kind, items }, stateOf) =>
  items.every((item) => (kind === 'marked' ? stateOf(item) !== 'live' : stateOf(item) === kind));

export function resultsOf(events) {
  const results = noResults();
  for (const event of events) addEvent(results, event);
  return results;
}
