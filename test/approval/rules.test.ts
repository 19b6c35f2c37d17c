import { describe, expect, test } from 'vitest';
import { decideFollowUp } from '../../src/engine/approval/follow-up.ts';
import {
  approvalOf,
  currentVotes,
  hasExpired,
  refuseNarrowing,
  requireAllowedFlags,
  requireApprovable,
  supersedes,
  teamExclusion,
  whyWithdrawn,
} from '../../src/engine/approval/quorum.ts';
import { flatten } from '../../src/text/text.ts';

const MINUTE = 60_000;
const at = (minutes) => new Date(minutes * MINUTE).toISOString();
const [alice, bob, carol] = ['alice', 'bob', 'carol'].map((login, id) => ({ id, login }));
const namespace = (name) => ({ kind: 'object', type: 'namespaces', name });
const steps = [
  { number: 1, needs: [], fingerprints: ['a'] },
  { number: 2, needs: ['force'], fingerprints: ['b'] },
];
const ticket = { id: 'old', clusterUid: 'uid', targets: [namespace('shop')], steps };
const plan = { ticket, requesters: [alice], postedAt: at(0), lifetime: 60 * MINUTE, supersedes: [] };
const rules = { cluster: 'staging', approvals: 1, allow: ['force'], readOnly: false, planLifetime: 60 * MINUTE };
const vote = (approver, comment, more = {}) => ({
  id: 'old',
  approver,
  comment,
  at: at(30),
  consent: [],
  skip: [],
  ...more,
});

/** What a check says: its refusal, or "ok". */
function verdict(check) {
  try {
    const text = check();
    return text ? flatten(text) : 'ok';
  } catch (error) {
    return error.message;
  }
}

test.for([
  ['someone else', /^ok$/, bob],
  ['the requester', /someone else has to/, alice],
  ['the requester under a new login', /someone else has to/, { ...alice, login: 'alicia' }],
  ["someone who took the requester's login", /^ok$/, { ...bob, login: 'alice' }],
  ['the requester, where no second person is needed', /^ok$/, alice, { approvals: 0 }],
  ['anyone, once the cluster is read-only', /read-only/, bob, { readOnly: true }],
  ['anyone, for a forecast', /forecast/, bob, {}, { barred: 'forecast' }],
])('an approval by %s', ([, said, person, own, signed]) => {
  expect(verdict(() => requireApprovable({ ...plan, ...signed }, { ...rules, ...own }, person))).toMatch(said);
});

test.for([
  [{ consent: ['force'], skip: [2] }, /^ok$/],
  [{ consent: ['force', 'etcd'] }, /does not allow .?--etcd/],
  [{ skip: [1, 3] }, /no step 3/],
])('the flags %j', ([flags, said]) => {
  expect(verdict(() => requireAllowedFlags(ticket, rules, vote(bob, 1, flags)))).toMatch(said);
});

test.for([
  [['hidden', 'active'], /^ok$/],
  [['outside', 'pending'], /invitation to the team .?dba/],
  [['hidden', 'outside'], /team .?sre.?, which unstick cannot see/],
  [['outside', 'outside'], /allows only/],
])('someone whose teams answer %j', ([states, said]) => {
  expect(verdict(() => teamExclusion({ users: [], teams: ['sre', 'dba'] }, states))).toMatch(said);
});

test.for([
  [60, 60, false],
  [61, 60, true],
  [11, 10, true],
  [61, 600, true],
])(
  'after %i minutes, with a lifetime that is now %i, a plan of an hour has expired: %s',
  ([now, lifetime, expired]) => {
    expect(hasExpired(plan, { planLifetime: lifetime * MINUTE }, now * MINUTE)).toBe(expired);
  },
);

describe('a quorum', () => {
  test.for([
    ['two people', [vote(bob, 1), vote(carol, 2)], [2, 1]],
    ['one person twice', [vote(bob, 3), vote(bob, 1)], [3]],
    ['the requester', [vote(alice, 1)], []],
    ['an old vote', [vote(bob, 1, { at: at(0) }), vote(carol, 2)], [2]],
  ])('counts %s', ([, votes, counted]) => {
    expect(currentVotes(plan, rules, votes, 70 * MINUTE).map(({ comment }) => comment)).toEqual(counted);
  });

  test('runs only what everyone consents to and nobody skips', () => {
    const votes = [
      vote(carol, 9, { consent: ['delete', 'force'], skip: [2] }),
      vote(bob, 4, { consent: ['force'], skip: [1] }),
    ];
    expect(approvalOf(plan, votes, 'url')).toMatchObject({
      id: 'comment-9',
      consent: ['force'],
      skip: [1, 2],
      approvedBy: ['bob', 'carol'],
    });
  });

  test.for([
    [{ consent: ['force'], skip: [1] }, /^ok$/],
    [{ consent: ['delete', 'force'] }, /^ok$/],
    [{ skip: [1] }, /approve old --force --skip 1.*never narrowed/],
    [{ consent: ['force'], skip: [1, 2] }, /never narrowed/],
  ])('after --force --skip 1, the same person gives %j', ([flags, said]) => {
    const earlier = vote(bob, 1, { consent: ['force'], skip: [1] });
    expect(verdict(() => refuseNarrowing(vote(bob, 2, flags), [earlier]))).toMatch(said);
  });
});

test.for([
  ['shares a target', true, { targets: [namespace('web'), namespace('shop')] }],
  ['has other targets', false, { targets: [namespace('web')] }],
  ['is for another cluster', false, { clusterUid: 'other' }],
  ['is the same plan', false, { id: 'old' }],
  ['comes after the expiry', false, {}, 61],
])('a plan that %s supersedes: %s', ([, expected, newer, now = 1]) => {
  expect(supersedes({ ...ticket, id: 'new', ...newer }, plan, rules, now * MINUTE)).toBe(expected);
});

test.for([
  [[{ id: 'other', by: 'bob' }], [], /^ok$/],
  [[{ id: 'old', by: 'bob' }], [], /cancelled by .?bob/],
  [[{ id: 'old', by: 'bob', supersededBy: 'new' }], [], /superseded by plan .?new/],
  [[], [{ ticket: { id: 'new' }, supersedes: ['old'] }], /superseded by plan .?new/],
])('a plan beside the withdrawals %j and the plans %j', ([withdrawals, plans, said]) => {
  expect(verdict(() => whyWithdrawn('old', withdrawals, plans))).toMatch(said);
});

const step = (fingerprint, ...needs) => ({ needs, changes: [{ fingerprint }] });

test.for([
  ['a step that was shown', false, { steps: [step('b', 'force')] }],
  ['a step that now needs less', false, { steps: [step('b')] }],
  ['a step that now needs more', true, { steps: [step('a', 'force')] }],
  ['a new step', true, { steps: [step('c')] }],
  ['a new loss', true, { effects: ['volume'] }],
  ['a shown step, after the expiry', true, { steps: [step('a')] }, true],
  ['nothing to run, after the expiry', false, {}, true],
])('%s needs a new plan: %s', ([, expected, remaining, expired = false]) => {
  const ran = { record: {}, followUp: { steps: [], waits: [], effects: [], ...remaining } };
  expect(decideFollowUp(ran, { by: 'comment', ticket, expired }).kind).toBe(expected ? 'post' : 'stop');
});
