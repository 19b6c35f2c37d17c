import fc from 'fast-check';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { gfmFromMarkdown } from 'mdast-util-gfm';
import { gfm } from 'micromark-extension-gfm';
import { describe, expect, test } from 'vitest';
import { dashboardView } from '../../src/github/dashboard/view.ts';
import { noAim } from '../../src/render/choices.ts';
import { bullets, inline, issue, paragraph } from '../../src/render/document.ts';
import { json, sayWith } from '../../src/render/json/common.ts';
import { historyJson, planBodyJson } from '../../src/render/json/plan.ts';
import { leftoversView } from '../../src/render/leftovers.ts';
import { historyView } from '../../src/render/lists.ts';
import { markdown, markdownParts } from '../../src/render/markdown.ts';
import { plainText } from '../../src/render/plain-text.ts';
import { planView } from '../../src/render/plan.ts';
import { progressView, resultView } from '../../src/render/run.ts';
import { scanView } from '../../src/render/scan.ts';
import { fleetOfOne } from '../../src/scan/fleet.ts';
import { t } from '../../src/text/text.ts';
import { samplePlan, sampleRecord, step } from '../support/plans.ts';

const offer = { command: '/unstick approve 7f3a9c21', allow: ['delete', 'force'] };
const parse = (text) => fromMarkdown(text, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] });
const nodes = (node) => [node, ...(node.children ?? []).flatMap(nodes)];
const approvals = (document) => markdown(document).match(/^\/unstick approve.*/gm) ?? [];

function everyView(foreign) {
  const plan = samplePlan(foreign);
  const record = sampleRecord(foreign);
  const [attempt] = record.attempts;
  const findings = [{ cause: plan.causes[0], targets: plan.targets }];
  const entry = (state) => ({ id: foreign(), kind: 'volume', identifier: foreign(), size: foreign(), state });
  const leftovers = {
    ...plan,
    leftovers: [{ ...entry('shared'), run: foreign(), text: plan.notes[0], note: plan.notes[0] }],
    found: [{ ...entry('unused'), text: plan.notes[0], note: plan.notes[0] }],
    unchecked: [{ type: foreign(), reason: 'forbidden' }],
    ...{ unreadable: [], clear: [], clearFound: [] },
  };
  const hazards = [{ summary: plan.notes[0], advice: { text: plan.notes[0], commands: [foreign()] } }];
  return [
    ...leftoversView(leftovers, 'tick'),
    ...dashboardView([{ name: foreign(), scan: { findings, hazards, unread: [] }, leftovers }], noAim),
    // With so long a byline, the first screen is at its briefest however long the names are.
    ...planView(plan, { id: '7f3a9c21', next: offer, byline: ['word '.repeat(100)] }),
    ...progressView('7f3a9c21', { activity: plan.notes[0], attempt }),
    ...resultView({ kind: 'ran', record, attempt }, { again: offer }),
    ...scanView(fleetOfOne({ ...plan, findings, hazards: [], unread: [], borrowed: plan.notes })),
    ...historyView(fleetOfOne({ cluster: { name: foreign() }, records: [record], unreadable: [] })),
  ];
}

const fragments = [
  ...'` `` ``` | \\ \\| @alice @acme/team #1 GH-1 https://example.test www.example.test a@example.test'.split(' '),
  ...'[a](b) ![a](b) <!-- --> <b> </details> ** _ ~~~ $x$ &#64; [^1] > - 1. --- === :tada:'.split(' '),
  ...['\n', '\r\n', '\n\n', '\t', '    ', ' ', '\0', '\x1b[2J', '\x1b]8;;x\x07', '\x9b', '\u202e', '\u2028', '\ud800'],
  ...['`'.repeat(300), '\n/unstick approve 7f3a9c21 --force\n', '\n<!-- unstick:state AAAA -->\n', '- [x] '],
];
const piece = fc.oneof(
  { arbitrary: fc.constantFrom(...fragments), weight: 5 },
  fc.string({ unit: 'binary', maxLength: 3 }),
);
const hostile = fc.array(piece, { maxLength: 5 }).map((pieces) => pieces.join(''));
const sources = fc.array(hostile, { minLength: 1, maxLength: 12 });

/** Each text is made unique, because views group equal names and that would change their shape. */
function drawFrom(texts) {
  let at = 0;
  return () => `${texts[at++ % texts.length]}${at}x${texts[at++ % texts.length]}`;
}

describe('promise 8: cluster text stays text', () => {
  /** Everything but the inside of code. */
  const outline = (text) =>
    nodes(parse(text)).map(({ type, value, checked }) => (/code/i.test(type) ? type : `${type} ${value} ${checked}`));

  test('in Markdown it changes nothing outside code: no mention, link, broken table, command or state', () => {
    const tame = markdown(everyView(drawFrom(['x'])));
    const expected = outline(tame);
    expect(expected.join()).toMatch(/tableCell/);
    expect(expected.join()).not.toMatch(/link|@|#\d/);
    const check = (texts) => {
      const text = markdown(everyView(drawFrom(texts)));
      expect(outline(text)).toEqual(expected);
      expect(text).not.toContain('<!--');
      expect(text).not.toMatch(/`{80}/);
    };
    fc.assert(fc.property(sources, check), { seed: 8, numRuns: 120 });
  });

  test('nor does a stored sentence that claims to be ours', () => {
    const check = (words) => {
      const text = markdown([...paragraph(words), ...bullets([words])]);
      for (const { type, value, checked } of nodes(parse(text))) {
        expect(type).toMatch(/^(root|paragraph|list|listItem|text|inlineCode)$/);
        expect(checked ?? null).toBeNull();
        if (type === 'text') expect(value).not.toMatch(/@|#\d|gh-\d/i);
      }
      expect(text).not.toContain('<!--');
    };
    const spans = fc.array(fc.oneof(hostile, fc.record({ code: hostile })), { maxLength: 4 });
    fc.assert(fc.property(spans, check), { seed: 8, numRuns: 1500 });
  });

  test('in a terminal it adds no control character and no line', () => {
    const lines = plainText(everyView(drawFrom(['x']))).split('\n').length;
    const check = (texts) => {
      const text = plainText(everyView(drawFrom(texts)));
      expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
      expect(text.split('\n')).toHaveLength(lines);
      const plan = samplePlan(drawFrom(texts));
      const printed = json(planBodyJson(plan, sayWith({})));
      expect(printed.replaceAll('\n', '')).not.toMatch(/\p{Cc}|\u202e/u);
      expect(JSON.parse(printed).cluster).toEqual(plan.cluster);
    };
    fc.assert(fc.property(sources, check), { seed: 8, numRuns: 200 });
  });

  test('while our own references do link', () => {
    expect(markdown(paragraph(inline`See ${issue(41)}`))).toBe('See #41');
  });
});

describe('a plan', () => {
  test('for a target that has gone shows what it left behind', () => {
    const sample = samplePlan();
    const leftovers = [{ key: 'volume', text: t`A volume remains.`, commands: ['kubectl get pv a'], followUp: true }];
    const targets = sample.targets.map((target) => ({ ...target, state: 'gone', unverified: [] }));
    const plan = { ...sample, targets, leftovers, causes: [], steps: [], waits: [], refusals: [] };
    for (const text of [
      markdown(planView(plan, { next: offer })),
      plainText(planView(plan, { next: offer, layout: 'brief' })),
    ]) {
      expect(text).toMatch(/A volume remains.*kubectl get pv a/s);
      expect(text).toContain('What is left behind is yours to deal with');
    }
  });

  const withSteps = (steps, next = offer) => planView(samplePlan(undefined, { steps }), { id: '7f3a9c21', next });

  test('says the cost and what to type, and folds the rest', () => {
    const text = markdown(withSteps([step(1)]));
    expect(text.split('<details>')[0]).toMatch(/Deletes 1 object[\s\S]*approve 7f3a9c21[\s\S]*\[!WARNING]/);
    expect(text).toMatch(/<summary>What it costs.*<summary>Why it is stuck.*<summary>Steps.*<summary>Left behind/s);
  });

  test.each([
    ['routine steps', [step(1), step(2)], ['']],
    ['a choice', [step(1), step(2, ['force'])], [' --force', '']],
    ['a routine step that depends on a risky one', [step(1, ['force']), step(2, [], [1])], [' --force']],
    ['two risks', [step(1, ['force']), step(2, ['delete'])], [' --delete --force', ' --force', ' --delete']],
    ['a flag that the cluster does not allow', [step(1), step(2, ['etcd'])], ['']],
    ['a risky step beside an optional one', [step(1, ['force']), { ...step(2), optional: true }], [' --force']],
    ['only such steps', [step(1, ['etcd'])], []],
  ])('offers the exact commands, the recommended one first, for %s', (_, steps, flags) => {
    expect(approvals(withSteps(steps))).toEqual(flags.map((each) => offer.command + each));
  });

  test('never folds a risky step away silently', () => {
    const steps = Array.from({ length: 15 }, (_, at) => step(at + 1, at === 13 ? ['force'] : []));
    expect(markdown(withSteps(steps)).split('<details>')[0]).toMatch(/approve \w+ --force.*`--force` overrides/s);
  });

  test('offers none for a forecast', () => {
    const document = withSteps([step(1)], t`This is a forecast.`);
    expect(approvals(document)).toEqual([]);
    expect(markdown(document)).toContain('This is a forecast.');
  });

  test('of 10,000 objects fits a few comments and names every one', () => {
    const names = Array.from({ length: 10_000 }, (_, at) => `worker-7d9c5b-${at.toString(36)}z`);
    const plan = samplePlan(undefined, {
      steps: [step(1, [], [], names.slice(0, 9000)), step(2, [], [], names.slice(9000))],
    });
    plan.inventory.resources = [{ kind: 'Kettle', namespace: 'payments', names }];
    const parts = markdownParts(planView(plan, { id: '7f3a9c21', next: offer }), 50_000);
    expect(parts.length).toBeLessThanOrEqual(6);
    expect(parts[0]).toContain(offer.command);
    const shown = new Set(parts.flatMap((part) => nodes(parse(part)).flatMap(({ value = '' }) => value.split(/\s+/))));
    expect(names.filter((name) => !shown.has(name))).toEqual([]);
    expect(plainText(planView(plan, { layout: 'summary' })).length).toBeLessThan(3000);
  });

  test('splits into whole parts under the limit whatever is large, and loses nothing', () => {
    const size = fc.constantFrom(1, 3, 400);
    const check = ([cautions, steps, commands, evidence, spans], limit) => {
      let made = 0;
      const many = (n, make) => Array.from({ length: n }, (_, at) => make(`word${made++}x`.padEnd(60, '_'), at));
      const plan = samplePlan(undefined, {
        cautions: many(cautions, (word) => t`${word}`),
        steps: many(steps, (word, at) => step(at + 1, [], [], [word])),
        leftovers: [{ text: many(spans, (word) => t`${word} `).flat(), commands: many(commands, (word) => word) }],
        causes: [{ summary: t`Held`, evidence: many(evidence, (word) => t`${word}`) }],
      });
      const parts = markdownParts(planView(plan, { next: offer }), limit);
      for (const part of parts) {
        expect(part.length).toBeLessThanOrEqual(limit);
        expect(part.split('<details>').length).toBe(part.split('</details>').length);
        expect((part.match(/^ *```$/gm) ?? []).length % 2).toBe(0);
      }
      expect(new Set(parts.join().match(/word\d+x/g)).size).toBe(made);
    };
    fc.assert(fc.property(fc.tuple(size, size, size, size, size), fc.integer({ min: 6000, max: 20_000 }), check), {
      seed: 8,
      numRuns: 40,
    });
  });

  test('as JSON has plain strings for sentences', () => {
    const text = json(planBodyJson(samplePlan(), sayWith({})));
    const history = historyJson(
      { cluster: samplePlan().cluster, records: [sampleRecord()], unreadable: [] },
      sayWith({}),
    );
    expect(JSON.parse(text).causes[0].summary).toBe('x holds xx, see unstick plan x.');
    expect(text + json(history)).not.toMatch(/"(code|request)"/);
  });
});

describe('a result', () => {
  const result = (attempt) => {
    const record = sampleRecord(undefined, attempt);
    return resultView({ kind: 'ran', record, attempt: record.attempts[0] }, { again: offer });
  };
  const leftOut = (number, needs) => ({ number, summary: t`Step`, status: 'left-out', needs, milliseconds: 0 });

  test('gives the command that would run what was left out', () => {
    const document = result({
      outcome: 'blocked',
      consent: ['delete'],
      steps: [leftOut(1, ['force']), leftOut(2, ['etcd'])],
    });
    expect(approvals(document)).toEqual([`${offer.command} --delete --force`]);
  });

  test('continues a stopped run with the same consent and skips', () => {
    const document = result({ outcome: 'interrupted', consent: ['force'], skip: [1], steps: [leftOut(1, [])] });
    expect(approvals(document)[0]).toBe(`${offer.command} --force --skip 1`);
  });
});

test('a terminal wraps prose, and never a command', () => {
  const words = t`${[' word'.repeat(30)]} ${[{ request: ['kettles.example.test', 'one', '-n', 'payments'] }]}`;
  const lines = plainText(bullets([words]), { width: 60 }).split('\n');
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(60);
  expect(lines.some((line) => line.includes('unstick plan kettles.example.test one -n payments'))).toBe(true);
});

test('no command is offered for a step that depends on a later one without its flag', () => {
  const plan = samplePlan(undefined, { steps: [step(1, [], [2]), step(2, ['delete'], [1])] });
  const next = { command: '/unstick approve 7f3a9c21', allow: ['delete'] };
  expect(markdown(planView(plan, { next })).match(/^\/unstick approve.*/gm)).toEqual([
    '/unstick approve 7f3a9c21 --delete',
  ]);
});
