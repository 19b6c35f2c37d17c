import { t } from '../../src/text/text.ts';

export const step = (number, needs = [], after = [], names = ['one']) => ({
  number,
  summary: t`Step about ${names[0]}`,
  needs,
  after,
  changes: names.map((name) => ({ fingerprint: name, object: { kind: 'Kettle', namespace: 'payments', name } })),
});

/** A plan with every field filled, in which `foreign()` gives each piece of cluster text. */
export function samplePlan(foreign = () => 'x', overrides = {}) {
  const sentence = () => t`${foreign()} holds ${foreign()}${foreign()}, see ${[{ request: [foreign()] }]}.`;
  const advice = () => ({ text: sentence(), commands: [foreign(), foreign()] });
  const object = () => ({ kind: foreign(), namespace: foreign(), name: foreign() });
  const target = () => ({
    target: { kind: 'object', type: foreign(), name: foreign() },
    title: sentence(),
    state: 'deleting',
    since: '2026-03-01T10:00:00Z',
    unverified: [foreign()],
  });
  return {
    cluster: { name: foreign(), uid: 'uid', version: 'v1.34.3' },
    at: '2026-03-04T11:00:00Z',
    targets: [target(), target()],
    effects: [],
    impact: {
      complete: true,
      objects: [object()],
      data: [],
      pods: [],
      loadBalancers: [],
      callers: [],
      breaks: [],
      elsewhere: [],
    },
    unread: [],
    cautions: [sentence(), sentence()],
    causes: [
      {
        kind: 'finalizer',
        key: foreign(),
        summary: sentence(),
        evidence: [sentence()],
        advice: advice(),
        targets: [0],
      },
    ],
    steps: [{ ...step(1, ['force']), summary: sentence(), changes: [{ fingerprint: 'f', object: object() }] }],
    waits: [sentence()],
    refusals: [sentence()],
    leftovers: [{ ...advice(), key: foreign(), followUp: true }],
    notes: [sentence()],
    inventory: {
      tree: [{ label: foreign(), children: [{ label: foreign(), children: [] }] }],
      resources: [{ kind: foreign(), namespace: foreign(), names: [foreign(), foreign()] }],
      finalizers: [{ name: foreign(), kind: foreign(), count: 2, controller: sentence() }],
      releases: [sentence()],
      etcd: [advice()],
    },
    ...overrides,
  };
}

/** The record of one run of a sample plan. */
export function sampleRecord(foreign = () => 'x', overrides = {}) {
  const { leftovers, notes } = samplePlan(foreign);
  const attempt = {
    id: 'a',
    approval: '1',
    approvedBy: [foreign()],
    consent: [],
    skip: [],
    startedAt: '2026-03-04T11:00:00Z',
    endedAt: '2026-03-04T11:00:07Z',
    outcome: 'failed',
    steps: [
      { number: 1, summary: notes[0], status: 'failed', needs: [], changed: 0, milliseconds: 5, error: notes[0] },
    ],
    targets: [{ words: foreign(), outcome: 'remains', detail: notes[0] }],
    leftovers,
    unreturned: notes,
    error: notes[0],
    ...overrides,
  };
  const people = { source: foreign(), requestedBy: [foreign()] };
  const about = { targets: [foreign()], causes: [foreign()], backedUp: 2 };
  return { version: 1, id: '7f3a9c21', createdAt: attempt.startedAt, ...people, ...about, attempts: [attempt] };
}
