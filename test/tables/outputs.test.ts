import { expect, test } from 'vitest';
import { aimAtContext } from '../../src/cli/connect.ts';
import { targetVertex } from '../../src/engine/graph/graph.ts';
import { leftoversSoFar, stepOutcomes, targetOutcomes } from '../../src/engine/run/recorder.ts';
import {
  ApiServices,
  ClusterRoleBindings,
  ConfigMaps,
  Deployments,
  marks,
  Namespaces,
  ValidatingWebhooks,
} from '../../src/kube/builtins.ts';
import { markdown } from '../../src/render/markdown.ts';
import { plainText } from '../../src/render/plain-text.ts';
import { planView } from '../../src/render/plan.ts';
import { resultView } from '../../src/render/run.ts';
import { scanView } from '../../src/render/scan.ts';
import { fleetOfOne } from '../../src/scan/fleet.ts';
import { hazardsIn } from '../../src/scan/hazards.ts';
import { consentFlags } from '../../src/syntax/table.ts';
import { t } from '../../src/text/text.ts';
import { sampleRecord } from '../support/plans.ts';
import { object, planFor, release, target } from '../support/snapshots.ts';
import { simulate } from './simulate.ts';
import {
  approve,
  DRAIN,
  held,
  Kettles,
  liveNamespace,
  loadBalancer,
  runningPod,
  settings,
  stuck,
  stuckKettle,
  stuckNamespace,
} from './situations.ts';

const fixture = (name) => `../fixtures/${name}`;
const inTerminal = (document) => plainText(document, { width: 100 });
const offer = (command, who) => ({ command, who, allow: consentFlags });
const ledger = object(ConfigMaps, 'ledger', { annotations: { [marks.protected]: 'true' } });

test.for([
  ['stuck-namespace', 'namespace shop', { targets: [stuckNamespace(stuckKettle)], webhook: 'dead' }],
  ['live-namespace', 'namespace shop', { targets: [liveNamespace(settings, runningPod('web'), loadBalancer)] }],
  ['release', 'helm web -n shop', { targets: [release('web', [settings, object(Deployments, 'web')])] }],
  [
    'teardown',
    'namespace shop',
    { targets: [liveNamespace(settings, object(Kettles, 'one', held))], running: [DRAIN] },
  ],
  ['refused', 'namespace shop', { targets: [liveNamespace(ledger)] }],
])('the plan %s', async ([name, request, situation]) => {
  const { plan } = planFor(situation);
  const printed = planView(plan, { layout: 'summary', next: offer(`unstick apply ${request}`) });
  const posted = planView(plan, {
    id: '7f3a9c21',
    next: offer('/unstick approve 7f3a9c21', t`Someone other than alice has to approve.`),
  });
  await expect(inTerminal(printed)).toMatchFileSnapshot(fixture(`plan-${name}.txt`));
  await expect(`${markdown(posted)}\n`).toMatchFileSnapshot(fixture(`plan-${name}.md`));
});

test.for([
  ['finished', []],
  ['unfinished', [DRAIN]],
])('a run that is %s', async ([name, running]) => {
  const other = object(Kettles, 'two', { ...stuck, finalizers: ['example.com/descale'] });
  const situation = { targets: [stuckNamespace(stuckKettle, other)], running };
  const shown = planFor(situation);
  const approval = approve(shown);
  const { outcome, planned, results, now } = simulate(situation, approval);
  const record = sampleRecord(() => 'alice', {
    outcome,
    endedAt: new Date(now).toISOString(),
    steps: stepOutcomes(planned, approval, results, shown.plan.steps),
    targets: targetOutcomes(planned.plan),
    leftovers: leftoversSoFar(shown, results),
    unreturned: [],
    error: undefined,
  });
  const view = resultView(
    { kind: 'ran', record, attempt: record.attempts[0] },
    { unfolded: true, restore: `unstick restore ${record.id}` },
  );
  await expect(inTerminal(view)).toMatchFileSnapshot(fixture(`run-${name}.txt`));
});

function scanned() {
  const other = object(Kettles, 'two', { ...stuck, namespace: 'cafe' });
  const uninstalling = release('web', [settings], { status: 'uninstalling' });
  const { plan } = planFor({ targets: [target(stuckKettle), target(other), uninstalling] });
  const findings = plan.causes.map((cause) => ({ cause, targets: cause.targets.map((index) => plan.targets[index]) }));
  return { ...plan, findings, hazards: [], borrowed: [], unread: [] };
}

test('a scan', () => expect(inTerminal(scanView(fleetOfOne(scanned())))).toMatchFileSnapshot(fixture('scan.txt')));

test('a scan of a fleet', async () => {
  const one = scanned();
  const on = (name, more) => ({ ...one, cluster: { name, uid: name }, ...more });
  const apis = [
    {
      item: object(ApiServices, 'v1beta1.metrics.k8s.io', { namespace: undefined }),
      service: 'kube-system/metrics',
      dead: false,
      message: 'no endpoints',
    },
  ];
  const hazards = hazardsIn({ apis, webhooks: [], conversions: [], finalized: [] });
  const fleet = {
    clusters: [
      on('staging'),
      on('prod', { findings: one.findings.slice(1), hazards }),
      on('eu', { findings: [], hazards }),
    ],
    unreachable: [{ name: 'lab', reason: ['The cluster rejected the credentials.'] }],
    duplicates: [{ name: 'live', sameAs: 'prod' }],
  };
  const view = scanView(fleet, (context) => aimAtContext({ context }));
  await expect(inTerminal(view)).toMatchFileSnapshot(fixture('scan-fleet.txt'));
});

test('like to-dos are one item, and the worst comes first', () => {
  const bindings = ['a', 'b', 'c', 'd'].map((name) => object(ClusterRoleBindings, name));
  const references = [...bindings, object(ValidatingWebhooks, 'gate')];
  const edges = references.map((from) => ({ relation: 'refers to', from, to: targetVertex({ index: 0 }) }));
  const { plan } = planFor({ targets: [target(object(Namespaces, 'shop'))], edges });
  expect(plainText(planView(plan, { layout: 'brief' })).match(/To do: .*/g)).toEqual([
    expect.stringContaining('ValidatingWebhookConfiguration gate calls a Service in shop'),
    expect.stringMatching(/4 ClusterRoleBindings still grant .* a b c d/),
  ]);
});

test("a run's own exemption is not reported as one that was left", () => {
  const situation = { targets: [stuckNamespace(stuckKettle)], webhook: 'dead' };
  const [[exemption]] = planFor(situation).batches;
  const admission = { blocks: [], invalid: [], unconverted: [], unread: [], onLoan: [exemption.action.subject] };
  expect(planFor({ ...situation, admission }).plan.notes).toHaveLength(1);
  expect(planFor({ ...situation, admission }, [exemption]).plan.notes).toEqual([]);
});
