import { unique } from '../collections.ts';
import { readCatalogue } from '../controllers/catalogue/read.ts';
import { abandonedLoans, describeAbandoned, describeLoan, putBackAll } from '../engine/run/loans.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { discover } from '../kube/api/discovery.ts';
import { asApiError } from '../kube/api/errors.ts';
import { typeName } from '../kube/objects.ts';
import { createReader } from '../kube/reader/reader.ts';
import { take } from '../kube/reading.ts';
import { matchesGlob } from '../text/glob.ts';
import { count, list, t } from '../text/text.ts';
import { checkRights } from './rights.ts';
import type { Check } from './types.ts';

/** A cluster's permissions, its etcd, its own operator rows, and anything left borrowed. With `fix`, that is put back. */
export async function checkCluster(cluster: Cluster, options: { readOnly: boolean; fix: boolean }): Promise<Check[]> {
  function failed(error: unknown): Check[] {
    const { interceptor, summary, text } = asApiError(error);
    const blocked =
      interceptor &&
      t`The webhook ${interceptor.name} blocks even a question about permissions: ${summary}. Repair or remove it; until then each plan has a step that exempts from it.`;
    return [{ ok: false, text: blocked ?? text }];
  }
  const checks = [
    createReader(cluster).then((reader) => checkRights(reader, options.readOnly)),
    etcd(cluster),
    catalogue(cluster),
    loans(cluster, options.fix),
  ];
  return (await Promise.all(checks.map((check) => check.catch(failed)))).flat();
}

async function etcd(cluster: Cluster): Promise<Check[]> {
  const client = await cluster.etcd();
  if (client instanceof Error) return [{ ok: false, text: client.text }];
  return [
    {
      ok: true,
      text: client
        ? t`etcd answers, and is this cluster's.`
        : t`No etcd is configured, so plans give its commands to a person.`,
    },
  ];
}

async function catalogue(cluster: Cluster): Promise<Check[]> {
  const { operators, unread } = await readCatalogue({ cluster });
  if (unread) return [{ ok: false, text: unread }];
  const rows = operators.filter(({ custom }) => custom);
  if (!rows.length) return [];
  // Not a fault, since the same rows may go to clusters that lack the operator.
  const served = (await discover(cluster.kube)).types.map(typeName);
  const absent = rows
    .flatMap(({ types = [], waitsFor = [] }) => [...types, ...waitsFor.flatMap(({ type }) => type ?? [])])
    .filter((glob) => !served.some((type) => matchesGlob(glob.replace('{group}', '*'), type)));
  const spelling = absent.length
    ? t` This cluster does not serve ${list(unique(absent), 10)}, so check the spelling.`
    : [];
  const names = list(rows.map(({ name }) => name));
  return [
    { ok: true, text: t`The ConfigMap ${'operators'} has ${count(rows.length, 'valid row')}: ${names}.${spelling}` },
  ];
}

async function loans(cluster: Cluster, fix: boolean): Promise<Check[]> {
  const checks: Check[] = [];
  const abandoned = take(await abandonedLoans(cluster), ({ unreadable }) => {
    const types = list(unreadable.map(({ type }) => type));
    checks.push({
      ok: false,
      text: t`${types} cannot be read, so an exemption or temporary change may be left there.`,
    });
  });
  if (!fix) checks.push(...abandoned.map((loan) => ({ ok: false, text: describeAbandoned(loan) })));
  for (const { loan, failure } of await putBackAll(cluster.kube, fix ? abandoned : [])) {
    const outcome = failure ? t`could not be put back. ${failure.text}` : t`is now put back.`;
    checks.push({ ok: !failure, text: t`${describeLoan(loan)} ${outcome}` });
  }
  return checks.length ? checks : [{ ok: true, text: t`No exemption or temporary change is left behind.` }];
}
