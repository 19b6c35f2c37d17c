import fc from 'fast-check';
import { expect, test } from 'vitest';
import { backupYaml } from '../../src/backup/print.ts';
import { parseExact, stringifyExact } from '../../src/text/json.ts';
import { said } from '../support/engine.ts';
import { crd, freeForm, kettle, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
const seed = Number(process.env.UNSTICK_SEED ?? 15);

const pieces = [
  ...'\t\n\r "\'\\:#-?~=.0123456789eExo_',
  '\0',
  '\u001b',
  '\u007f',
  '\u0085',
  '\u2028',
  '\ufeff',
  '\uffff',
];
const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...pieces) }),
  fc.constantFrom('y', 'No', 'null', '<<', '---', '1e3', '0o14', '1:30', '2001-1-1', '\ta\nb', ':9007199254740993'),
);
const large = fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n });
const number = fc.oneof(
  large,
  large.map((one) => -one),
  fc.integer(),
  fc.integer().map((one) => one / 7),
  fc.constantFrom(1e21, 1e-7),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    text,
    number,
    fc.boolean(),
    fc.constant(null),
    fc.array(tie('value'), { maxLength: 5 }),
    fc.dictionary(text, tie('value'), { maxKeys: 5, noNullPrototype: true }),
  ),
}));

test('exact JSON gives back every value', () => {
  fc.assert(
    fc.property(value, (one) => void expect(parseExact(stringifyExact([one]))).toEqual([one])),
    { seed },
  );
  expect(stringifyExact(parseExact('{"a":[-9223372036854775808,0.12345678901234567e30,"1234567890123456789"]}'))).toBe(
    '{"a":[-9223372036854775808,1.2345678901234568e+29,"1234567890123456789"]}',
  );
});

test("arbitrary values come back exactly, through restore and through kubectl's parser", async () => {
  const home = uniqueName();
  const group = `${home}.example.test`;
  const versions = [{ name: 'v1', served: true, storage: true, schema: freeForm, subresources: { status: {} } }];
  await createAll(plane, namespace(home), crd(group, 'Kettle', { versions }), kettle(group, home, 'first', []));
  const samples = fc.sample(fc.array(value, { minLength: 10, maxLength: 10 }), { seed, numRuns: 30 });
  const objects = samples.map((values, index) => kettle(group, home, `k${index}`, [], { values }));
  const created = await plane.kubectl(['create', '-f', '-'], objects.map(stringifyExact).join('\n'));
  expect(created.code, created.stderr).toBe(0);
  const status = '{"status":{"id":9223372036854775807,"list":[null]}}';
  await plane.kubectl([
    'patch',
    `kettles.${group}`,
    'k0',
    '-n',
    home,
    '--subresource=status',
    '--type=merge',
    '-p',
    status,
  ]);

  // The server's own text, so that no parser of ours is the judge.
  async function stored() {
    const { stdout } = await plane.kubectl([
      'get',
      `kettles.${group}`,
      '-n',
      home,
      '-o',
      'jsonpath={range .items[*]}{.spec}{"\\n"}{end}',
    ]);
    return stdout;
  }
  const before = await stored();
  expect(before).toMatch(/\d{19}/);
  const remove = () =>
    plane.unstick.apply(`kettles.${group} ${objects.map(({ metadata }) => metadata.name).join(' ')} -n ${home}`, [
      'delete',
    ]);

  const { record } = await remove();
  expect(await stored()).toBe('{}\n');
  const { attempt } = await plane.unstick.apply(`restore ${record.id}`);
  expect(attempt.outcome, said(attempt)).toBe('done');
  expect(await stored(), `seed ${seed}`).toBe(before);
  expect((await plane.kubectl(['get', '--raw', await plane.admin.path(objects[0])])).stdout).toContain(
    status.slice(1, -1),
  );

  await remove();
  const yaml = await plane.unstick.using((cluster) => backupYaml(cluster, record.id));
  // kubectl apply would take a null field for one to leave out.
  const applied = await plane.kubectl(['create', '-f', '-'], yaml);
  expect(applied.code, applied.stderr).toBe(0);
  expect(await stored(), `seed ${seed}`).toBe(before);
});
