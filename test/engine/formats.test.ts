import { spawnSync } from 'node:child_process';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parseDocument, splitDocuments } from '../../src/controllers/helm/manifest.ts';
import { decodeRecord, withStatus } from '../../src/controllers/helm/record.ts';
import { ApiError } from '../../src/kube/api/errors.ts';
import { ConfigMaps, Secrets, Services } from '../../src/kube/builtins.ts';
import { keyOf, parseKey } from '../../src/kube/etcd-keys.ts';
import { excerpt } from '../../src/text/redact.ts';
import { sh } from '../../src/text/text.ts';
import { tillerRecord } from '../support/helm.ts';

const check = (property, numRuns = 200) => fc.assert(property, { seed: 1, numRuns });
const name = fc.stringMatching(/^[a-z][a-z0-9-]{0,10}[a-z0-9]$/);
const tiller = { type: ConfigMaps, labels: { OWNER: 'TILLER' } };
const helm = { type: ConfigMaps, labels: { owner: 'helm' } };

describe('release records', () => {
  test('any bytes decode or are reported, and never throw', () => {
    check(
      fc.property(fc.uint8Array(), fc.boolean(), fc.constantFrom(tiller, helm), (bytes, zipped, item) => {
        const release = (zipped ? gzipSync(bytes) : Buffer.from(bytes)).toString('base64');
        expect(decodeRecord(item, { data: { release } })).toEqual({ undecodable: 'it is cut short or corrupt' });
      }),
    );
  });

  test("Tiller's fields survive a rewrite, negative weights included", () => {
    check(
      fc.property(
        name,
        fc.integer({ min: 1, max: 9999 }),
        fc.integer(),
        fc.string({ unit: 'grapheme' }),
        (namespace, version, weight, manifest) => {
          const hooks = [{ name: 'h', manifest, events: [3, 9], weight, policies: [0, 2] }];
          const record = tillerRecord('kube-system', { name: 'r', namespace, version, hooks });
          expect(decodeRecord(tiller, { data: withStatus(tiller, record, 'uninstalling', 5000) })).toEqual({
            ...{ namespace, version, status: 'uninstalling', changedAt: 5000, manifest: '' },
            hooks: [
              {
                name: 'h',
                manifest,
                weight,
                events: ['pre-delete'],
                delete_policies: ['hook-succeeded', 'before-hook-creation'],
              },
            ],
          });
        },
      ),
    );
  });

  test('an integer above 2^53 among the values survives a rewrite', () => {
    const json = '{"version":1,"config":{"id":9007199254740993},"info":{"status":"deployed"}}';
    const { release } = withStatus(helm, { data: { release: btoa(json) } }, 'uninstalling', 0);
    expect(gunzipSync(Buffer.from(release, 'base64')).toString()).toContain('"id":9007199254740993');
  });

  test("Helm's unknown fields survive a rewrite", () => {
    check(
      fc.property(fc.jsonValue(), (future) => {
        const release = JSON.parse(JSON.stringify({ version: 2, future, info: { status: 'pending-upgrade', future } }));
        const item = { ...helm, type: Secrets };
        const rewritten = withStatus(
          item,
          { data: { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) } },
          'failed',
          0,
        );
        const after = JSON.parse(gunzipSync(Buffer.from(atob(rewritten.release), 'base64')));
        expect(after).toEqual({
          ...release,
          info: { ...release.info, status: 'failed', description: expect.any(String) },
        });
      }),
    );
  });
});

describe('manifests', () => {
  test('every good document is found, whatever stands between them', () => {
    const junk = fc.constantFrom('', '# only a comment', 'kind: [unclosed', 'just text', 'a: *nowhere');
    check(
      fc.property(
        fc.array(fc.tuple(name, junk)),
        fc.constantFrom('\n', '\r\n'),
        fc.constantFrom('---\n', '--- # x\n', '---'),
        (entries, eol, dashes) => {
          const documents = entries.flatMap(([one, between]) => [
            stringify({ apiVersion: 'v1', kind: 'Secret', metadata: { name: one } }, { version: '1.1' }),
            `${between}\n`,
          ]);
          const manifest = documents
            .map((document) => dashes + document)
            .join('')
            .replaceAll('\n', eol);
          const found = splitDocuments(manifest).flatMap((document) => parseDocument(document) ?? []);
          expect(found.map((object) => object.name)).toEqual(entries.map(([one]) => one));
        },
      ),
    );
  });

  test('values are read as Helm reads them', () => {
    const [{ manifest }] = parseDocument(
      'apiVersion: v1\nkind: X\nmetadata: {name: a}\nspec: {mode: 0755, flag: yes, day: 2020-01-01, at: 12:30}',
    );
    expect(manifest.spec).toEqual({ mode: 493, flag: true, day: '2020-01-01', at: '12:30' });
  });

  test.each(['..', '.', 'a/b', 'a%2Fb'])('the name %s, which could change a path, makes a bad document', (bad) => {
    expect(parseDocument(JSON.stringify({ apiVersion: 'v1', kind: 'X', metadata: { name: bad } }))).toBeUndefined();
  });
});

test('an etcd key is taken apart into what it was made from', () => {
  const custom = { group: 'example.test', resource: 'kettles' };
  check(
    fc.property(
      fc.constantFrom(Secrets, Services, custom),
      fc.option(name, { nil: undefined }),
      name,
      (type, namespace, one) => {
        const expected = { custom: type === custom ? 'kettles.example.test' : undefined, namespace, name: one };
        expect(parseKey('/a/b', keyOf('/a/b', { type, namespace, name: one }))).toEqual(expected);
      },
    ),
  );
});

test('any text is one word to a real shell', () => {
  const texts = fc.sample(fc.string({ unit: fc.constantFrom(...'a \'"`$\\;&|*?~#(){}<>!\n\té') }), {
    seed: 1,
    numRuns: 200,
  });
  const { stdout } = spawnSync('sh', ['-c', texts.map((text) => sh`printf '%s\\0' ${text}`).join('\n')], {
    encoding: 'utf8',
  });
  expect(stdout.split('\0').slice(0, -1)).toEqual(texts);
});

describe('messages from the cluster', () => {
  const forms = [
    (secret) => `-----BEGIN PRIVATE KEY-----\n${secret}\n-----END PRIVATE KEY-----`,
    (secret) => `https://user:${secret}@host/path`,
    (secret) => `Bearer ${secret}`,
    (secret) => `DB_PASSWORD=${secret}`,
    (secret) => `{"apiKey": "two words ${secret}"}`,
    (secret) => `--token ${secret}`,
    (secret) => `spec.x: Invalid value: "${secret}": too long`,
    (secret) => `eyJhbGciOiJub25lIn0.${secret}.sig`,
    (secret) => `ghs_${secret}`,
    (secret) => secret.repeat(4),
  ];
  test('lose every documented pattern, wherever the cut falls', () => {
    check(
      fc.property(
        fc.stringMatching(/^Z9[A-Za-z0-9]{10,20}$/),
        fc.constantFrom(...forms),
        fc.nat(300),
        (secret, form, before) => {
          const shown = excerpt(`${'x '.repeat(before / 2)} ${form(secret)} and so on`);
          expect(shown).not.toContain(secret.slice(0, 5));
          expect(shown.length).toBeLessThanOrEqual(300);
        },
      ),
      1000,
    );
  });

  test('a KMS that is down is not taken for corruption', () => {
    const stored = (message) => new ApiError(500, { message }).stored;
    expect(stored('unable to transform key "/registry/secrets/kms/timeout": no matching prefix found')).toBe('storage');
    expect(
      stored(
        'unable to transform key "/registry/secrets/a/b": failed to decrypt DEK, error: rpc error: code = Unavailable',
      ),
    ).toBeUndefined();
  });
});
