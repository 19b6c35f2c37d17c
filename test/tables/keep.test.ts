import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Retention } from '../../src/config/values.ts';
import { Volumes } from '../../src/kube/builtins.ts';
import { asBefore, asKept, keptMarkOf, markOf } from '../../src/kube/kept.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { parseArguments } from '../../src/syntax/terminal.ts';
import { keepDataWords } from '../../src/syntax/values.ts';

const DAY = 86_400_000;
const seeded = { seed: Number(process.env.UNSTICK_SEED ?? 1) };

describe('the duration', () => {
  test('that unstick prints is read back the same by both front ends and the setting', () => {
    const units = fc.constantFrom(1, 1000, 60_000, 3_600_000, DAY);
    const property = fc.property(fc.integer({ min: 1, max: 365 }), units, (amount, unit) => {
      const words = keepDataWords(amount * unit);
      expect([
        parseArguments(['apply', 'ns', 'shop', ...words]).keepData,
        parseComment(`/unstick ns shop ${words.join(' ')}`).keepData,
        parseComment(`/unstick ${words.join(' ')}`).keepData,
        Retention.parse(words[1]),
      ]).toEqual(Array(4).fill(amount * unit));
    });
    fc.assert(property, seeded);
  });

  test('is within its limits or refused, whatever is typed', () => {
    const typed = fc.string({ unit: fc.constantFrom(...'0123456789.dhmsMw -e'), maxLength: 8 });
    const property = fc.property(typed, (text) => {
      const { data, error } = Retention.safeParse(text);
      expect(error ? error.message.includes('such as 7d') : data > 0 && data <= 365 * DAY).toBe(true);
    });
    fc.assert(property, { ...seeded, numRuns: 1000 });
  });

  test.each(['7', '0', '0s', '1w', '6M', '366d', 'forever'])('%s is refused with an example', (value) => {
    expect(() => parseArguments(['plan', 'ns', 'shop', '--keep-data', value])).toThrow('--keep-data 7d');
  });
});

describe('the mark', () => {
  const ref = { type: Volumes, name: 'disk' };
  const [soon, late] = ['2030-01-01T00:00:00.000Z', '2030-02-01T00:00:00.000Z'];
  const volume = {
    metadata: { name: 'disk', uid: 'one', annotations: {} },
    spec: { persistentVolumeReclaimPolicy: 'Delete', claimRef: { namespace: 'shop', name: 'data', uid: 'claim' } },
  };
  const kept = asKept(ref, volume, soon, 'run');

  test('gives the object back as it was', () => expect(asBefore(ref, kept)).toEqual(volume));

  test('is renewed with its first policy, and never to an earlier date', () => {
    expect(markOf(asKept(ref, asKept(ref, kept, late, 'run'), soon, 'run'))).toMatchObject({
      until: late,
      policy: 'Delete',
    });
  });

  test('is not put on what somebody has chosen to retain', () => {
    expect(asKept(ref, { ...volume, spec: { persistentVolumeReclaimPolicy: 'Retain' } }, soon, 'run')).toBeUndefined();
  });

  test.each([
    ['a controller annotates it', true, ({ metadata }) => (metadata.annotations['pv.kubernetes.io/migrated-to'] = 'x')],
    ['a finalizer goes', true, ({ metadata }) => (metadata.finalizers = [])],
    ['it is released', true, (body) => (body.status = { phase: 'Released' })],
    ['somebody labels it', false, ({ metadata }) => (metadata.labels = { hold: 'legal' })],
    ['somebody protects it', false, ({ metadata }) => (metadata.annotations['unstick/protected'] = 'true')],
    ['somebody frees it', false, ({ spec }) => (spec.claimRef = undefined)],
    ['another claim has it', false, ({ spec }) => (spec.claimRef.uid = 'other')],
    ['its policy is changed', false, ({ spec }) => (spec.persistentVolumeReclaimPolicy = 'Delete')],
    ['it is copied to another cluster', false, ({ metadata }) => (metadata.uid = 'two')],
    [
      'its date is edited',
      false,
      ({ metadata: { annotations } }) =>
        (annotations['unstick/kept'] = annotations['unstick/kept'].replace('2030', '2020')),
    ],
  ])('when %s, is intact: %s', (_, isIntact, edit) => {
    const copy = structuredClone(kept);
    edit(copy);
    expect(!!keptMarkOf(ref, copy)).toBe(isIntact);
  });

  test('is never made of any other annotation', () => {
    const property = fc.property(fc.oneof(fc.string(), fc.json()), (text) => {
      const body = { ...kept, metadata: { ...kept.metadata, annotations: { 'unstick/kept': text } } };
      expect([keptMarkOf(ref, body), asBefore(ref, body)]).toEqual([undefined, undefined]);
    });
    fc.assert(property, seeded);
  });
});
