import { readFileSync } from 'node:fs';
import { Octokit } from '@octokit/rest';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ticketFor } from '../../src/engine/approval/steps.ts';
import { withEvent } from '../../src/github/incident/body.ts';
import { untickedIn } from '../../src/github/incident/boxes.ts';
import { incidentTitle, newState } from '../../src/github/incident/events.ts';
import { peopleIn } from '../../src/github/incident/history.ts';
import { incidentIn } from '../../src/github/incident/state.ts';
import { planParts, plansIn, postPlan } from '../../src/github/plans/store.ts';
import { repositoryOf } from '../../src/github/repository.ts';
import { reportView } from '../../src/github/runs/view.ts';
import { seal, unseal } from '../../src/github/state.ts';
import { openThread } from '../../src/github/thread.ts';
import { paragraph } from '../../src/render/document.ts';
import { markdownParts } from '../../src/render/markdown.ts';
import { planView } from '../../src/render/plan.ts';
import { digest } from '../../src/text/json.ts';
import { t } from '../../src/text/text.ts';
import { startGitHub } from '../support/github/index.ts';
import { samplePlan } from '../support/plans.ts';

const place = { signingKey: 'k'.repeat(32), repository: 7, thread: 3 };
const note = { kind: 'reply', key: 'one' };
const seeded = { seed: 2, numRuns: 300 };
const anyText = fc.string({
  unit: fc.oneof(
    fc.string({ unit: 'binary', maxLength: 1 }),
    fc.constantFrom('\n', '\r\n', '```', '- [ ] ', '<!--', '-->'),
  ),
});

describe('a signed comment', () => {
  test('opens as GitHub stores it, whatever its text', () => {
    fc.assert(
      fc.property(anyText, (text) => {
        const body = seal(place, `Text ${text}`, note, 'data');
        for (const stored of [body, `${body.replaceAll('\n', '\r\n')}\r\n`]) {
          expect(unseal(place, stored)).toEqual({ note, data: 'data' });
        }
      }),
      seeded,
    );
  });

  test('does not open with any one character changed, removed or added', () => {
    const body = seal(place, '### Plan\n\n1. Delete `a`', note, 'data');
    for (let at = 0; at < body.length; at++) {
      const other = body[at] === 'A' ? 'B' : 'A';
      for (const middle of [other, '', ` ${body[at]}`]) {
        expect(unseal(place, body.slice(0, at) + middle + body.slice(at + 1))).toBeUndefined();
      }
    }
    expect(unseal(place, `${body}\n\nAlso this.`)).toBeUndefined();
  });

  test.for([{ thread: 4 }, { repository: 8 }, { repository: 73, thread: '' }, { signingKey: 'j'.repeat(32) }])(
    'does not open with %o',
    (change) => expect(unseal({ ...place, ...change }, seal(place, 'Text', note))).toBeUndefined(),
  );

  test('that quotes another gives only its own state', () => {
    const inner = seal(place, 'Text', { kind: 'withdrawal', key: 'two', id: '0123abcd', by: 'bob' });
    expect(unseal(place, seal(place, inner, note)).note).toEqual(note);
  });
});

describe('an incident', () => {
  const state = newState({ name: 'staging', uid: 'u' });
  const leftover = (key, text = key) => ({ key, text: t`Remove ${text}`, commands: [text], followUp: true });
  const event = (key, leftovers, text = key) => ({
    key,
    entry: () => paragraph(t`About ${text}`),
    leftovers,
    change: () => ({}),
  });
  const stateIn = (body) => incidentIn({ body, labels: ['unstick:incident'] })?.state;

  test('names nobody on the word of cluster text, or of what was written above the record', () => {
    const claim = '`mallory` approved plan `7f3a9c21`.';
    for (const text of [claim, `\n${claim}`, claim.slice(1, -2)]) {
      const { body } = withEvent(claim, state, event('a', [leftover('pv', text)], text), {});
      expect(peopleIn(body)).toEqual({ requestedBy: [], approvedBy: [] });
    }
  });

  test("gets no box or state from cluster text, and keeps people's text", () => {
    fc.assert(
      fc.property(
        anyText,
        fc.constantFrom('Mine', 'Mine\n```\nunclosed', 'Mine\r\n~~~~\r\n- [ ] quoted\r\n~~~~'),
        (text, mine) => {
          const forged = withEvent('', { ...state, stage: 'resolved' }, event('x', []), {}).body;
          const after = withEvent(mine, state, event('a', [leftover('pv', `${text}\n${forged}`)], text), {});
          expect(untickedIn(after.body)).toBe(1);
          expect(stateIn(after.body)).toEqual(after.state);
          expect(after.body).toContain(mine);
        },
      ),
      seeded,
    );
  });

  test('lists a leftover once, even after its line was ticked or deleted', () => {
    const first = withEvent('', state, event('a', [leftover('pv')]), {});
    const second = withEvent('Tidied up.', first.state, event('b', [leftover('pv'), leftover('lb')]), {});
    expect(second.body.match(/- \[ \] .*/g)).toEqual(['- [ ] Remove `lb`']);
  });

  test("stays within GitHub's limit, and open for what it has no room to list", () => {
    let incident = { body: '', state };
    for (let run = 0; run < 30; run++) {
      const leftovers = Array.from({ length: 300 }, (_, at) => leftover(`${run}-${at}`, 'x'.repeat(200)));
      const ticked = incident.body.replaceAll('[ ]', '[x]');
      incident = withEvent(ticked, incident.state, event(`run ${run}`, leftovers), {});
      expect(incident.body.length).toBeLessThan(65_536);
      expect(incident.body).toMatch(/- \[ \] \d+ more follow-ups/);
    }
  });

  test('has a title that cannot mention or link', () => {
    expect(incidentTitle(['clusterroles a@bob/#1 `x`'], 'staging')).toBe(
      'unstick clusterroles a_bob__1 _x_ on staging',
    );
  });
});

test('a plan of 10,000 objects names each, fits a few comments, and is void without any one of them', async (context) => {
  const github = await startGitHub();
  context.onTestFinished(github.stop);
  const repo = github.repository();
  const client = new Octokit({ baseUrl: github.url, auth: repo.actionsToken() });
  const pull = repo.openPull('alice');
  // The parts are posted though none of them is listed.
  github.catchUp(3_600_000);
  const thread = openThread(
    repositoryOf(client, (await client.rest.repos.get(repo.where)).data),
    pull,
    place.signingKey,
  );
  const names = Array.from({ length: 10_000 }, (_, at) => `kettle-number-${at}`);
  const changes = names.map((name) => ({
    fingerprint: digest(name),
    object: { kind: 'Kettle', name, namespace: 'big' },
  }));
  const plan = {
    ...{ cluster: { name: 'staging', uid: 'u', version: 'v1.34.3' }, at: new Date().toISOString() },
    impact: samplePlan().impact,
    ...{ targets: [], cautions: [], effects: [], causes: [], waits: [], refusals: [], leftovers: [], notes: [] },
    steps: [{ number: 1, summary: t`Remove a finalizer`, needs: [], after: [], changes }],
    inventory: { tree: [], resources: [{ kind: 'Kettle', names }], finalizers: [], releases: [], etcd: [] },
  };
  const ticket = ticketFor('0123abcd', plan);
  const signed = { ticket, cluster: 'staging', requesters: [], postedAt: plan.at, lifetime: 1, supersedes: [] };
  await postPlan(thread, 'key', ticket.id, planParts(signed, planView(plan), {}));

  github.catchUp();
  const comments = repo.issue(pull).comments;
  expect(comments.length).toBeLessThanOrEqual(12);
  const words = new Set(comments.flatMap(({ body }) => body.match(/kettle-number-\d+/g) ?? []));
  expect(words.size).toBe(10_000);
  expect(await plansIn(thread)).toMatchObject([signed]);
  for (const comment of comments) {
    const { body } = comment;
    comment.body = `Edited ${body}`;
    await thread.reread();
    expect(await plansIn(thread)).toEqual([]);
    comment.body = body;
  }
});

test('the report of a huge run keeps its backup and what to type within one comment', () => {
  const many = (make) => Array.from({ length: 10_000 }, (_, at) => make(`item-${at}`, at));
  const attempt = {
    ...{ id: 'a', outcome: 'timed-out', approvedBy: ['bob'], consent: [], skip: [], steps: [], unreturned: [] },
    targets: many((words, at) => ({ words, outcome: at < 9999 ? 'gone' : 'remains' })),
    leftovers: many((key) => ({ key, text: t`Remove ${key}`, commands: [], followUp: true })),
  };
  const scene = {
    plan: { id: '0123abcd', postedAt: new Date().toISOString(), lifetime: 1e6 },
    policy: { planLifetime: 1e6, allow: [] },
  };
  const [comment] = markdownParts(
    reportView(scene, { id: '0123abcd', targets: ['ns shop'], backedUp: 5, attempts: [attempt] }, attempt),
    59_000,
  );
  expect(comment).toMatch(
    /item-9999` is still there[\s\S]*unstick approve 0123abcd[\s\S]*unstick backup[\s\S]*9,999 are verified gone/,
  );
});

describe('format version 1', () => {
  const fixture = JSON.parse(readFileSync(new URL('format-v1.json', import.meta.url), 'utf8'));
  const comments = fixture.comments.map((body) => ({ author: 1, ...unseal(fixture.place, body) }));

  test('of comments still opens', async () => {
    expect(comments.map(({ note }) => note?.kind)).toEqual([
      'denial',
      'plan',
      'withdrawal',
      'plan',
      'approval',
      'approval',
      'run',
      'reply',
    ]);
    expect((await plansIn({ comments: async () => comments })).at(-1)).toMatchObject({
      cluster: 'staging',
      requesters: [{ login: 'alice' }],
      ticket: { targets: [{ type: 'namespaces', name: 'payments' }], steps: [{ number: 1 }, { number: 2 }] },
    });
  });

  test('of an incident still opens', () => {
    expect(incidentIn(fixture.incident).state).toMatchObject({
      stage: 'resolved',
      targets: [{ name: 'payments' }],
      causes: [{ kind: 'finalizer' }],
    });
    expect(peopleIn(fixture.incident.body)).toEqual({ requestedBy: ['alice'], approvedBy: ['bob', 'carol'] });
  });
});
