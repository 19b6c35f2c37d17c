import { findType } from '../inspect/type-names.ts';
import { discover } from '../kube/discovery.ts';
import type { TerminalCommand } from '../model/command.ts';
import { typeName } from '../model/objects.ts';
import type { RunRecord } from '../model/record.ts';
import { type TargetRequest, targetWords } from '../model/target.ts';
import type { Cluster } from '../workflow/cluster.ts';
import { listRecords } from '../workflow/records.ts';

/** The cluster's run records for a target and a period, newest first. */
export async function history(
  cluster: Cluster,
  { target, since }: Extract<TerminalCommand, { kind: 'history' }>,
): Promise<RunRecord[]> {
  const [records, wanted] = await Promise.all([listRecords(cluster), target && matcher(cluster, target)]);
  return records.filter(
    ({ createdAt, targets }) => (!since || new Date(createdAt) >= since) && (!wanted || targets.some(wanted)),
  );
}

/** Without `-n`, a name matches in every namespace. A type that has since been removed is matched by its plural. */
async function matcher({ kube }: Cluster, requests: TargetRequest[]): Promise<(words: string) => boolean> {
  const discovery = await discover(kube);
  const tests = requests.map((request) => {
    const served = request.kind === 'release' ? undefined : findType(discovery, request.type);
    const type = request.kind === 'release' ? 'helm' : served ? typeName(served) : request.type;
    const names = request.kind === 'named' ? request.names : request.kind === 'release' ? [request.name] : [];
    return (words: string) => {
      const [recorded = '', name = '', , namespace] = words.split(' ');
      const sameType = served
        ? words === targetWords({ kind: 'object', type, name, namespace })
        : [recorded, recorded.split('.')[0]].some((each) => each === type || each === `${type}s`);
      return sameType && names.includes(name) && (!request.namespace || !namespace || request.namespace === namespace);
    };
  });
  return (words) => tests.some((test) => test(words));
}
