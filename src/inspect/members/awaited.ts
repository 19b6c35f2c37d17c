import { knownOperator } from '../../catalogue/lookup.ts';
import { merge } from '../../model/reading.ts';
import { mustGo, type Scope } from '../../model/scope.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { readCatalogue } from '../controllers/catalogue.ts';
import { waitedFor } from '../controllers/waits.ts';
import type { Reader } from '../reads/reader.ts';
import { see } from './scope.ts';

/** Notes what the catalogue says that each cleanup will wait for. What a guard waits for is read with the guards. */
export async function readAwaited(reader: Reader, scopes: Scope[], bodies: Snapshot['bodies']): Promise<void> {
  const catalogue = await reader.once(readCatalogue);
  const live = scopes.flatMap(({ members }) =>
    members.filter((one) => mustGo(one) && one.item.deletedAt === undefined),
  );
  await Promise.all(
    live.map(async (member) => {
      const { item, scope } = member;
      const rows = item.finalizers.flatMap((finalizer) => knownOperator(catalogue, finalizer, item.type) ?? []);
      const cleanups = rows.filter(({ guard, waitsFor }) => waitsFor && !guard);
      if (!cleanups.length) return;
      const readings = await Promise.all(cleanups.map((row) => waitedFor(reader, row, item, bodies.get(item.uid))));
      member.waitsFor = see(scope, 'report', merge(readings));
    }),
  );
}
