import { uniqueBy } from '../../../collections.ts';
import { newAllowance } from '../../../config/yaml.ts';
import { parseDocument } from '../../../controllers/helm/manifest.ts';
import { getObject } from '../../../kube/api/requests.ts';
import { marks } from '../../../kube/builtins.ts';
import { type Ref, refKey, toItem } from '../../../kube/objects.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { merge, type Reading, readingOf, refine } from '../../../kube/reading.ts';
import type { ReleaseTarget } from '../../../syntax/target.ts';
import { digest } from '../../../text/json.ts';
import { type Hook, hookState, PASS_HOLDS_FOR } from '../release.ts';
import { locate } from './objects.ts';
import type { Decoded } from './records.ts';

/** The latest revision's delete hooks, in the order they run. */
export function releaseHooks(reader: Reader, { revision, stored }: Decoded, namespace: string): Promise<Hook[]> {
  const { kube } = reader.cluster;
  const [passedAt, ...passed] = revision.item.annotations[marks.hooksPassed]?.split(' ') ?? [];
  const stillHolds = revision.status === 'uninstalling' || kube.now() - Date.parse(passedAt ?? '') < PASS_HOLDS_FOR;
  const ordered = (stored?.hooks ?? []).toSorted(
    (a, b) => a.weight - b.weight || +(a.name > b.name) - +(a.name < b.name),
  );

  const allowance = newAllowance();
  return Promise.all(
    (['pre-delete', 'post-delete'] as const).flatMap((event) =>
      ordered
        .filter(({ events }) => events.includes(event))
        .map(async ({ name, manifest, delete_policies }): Promise<Hook> => {
          const [declared] = parseDocument(manifest, allowance) ?? [];
          const ref = declared && locate(reader, declared, namespace);
          const live = ref && (await getObject(kube, ref));
          const id = digest(revision.item.uid, event, manifest);
          return {
            event,
            name,
            digest: id,
            object: ref && { ref, manifest: declared.manifest },
            deleteOn: (['succeeded', 'failed'] as const).filter((end) => delete_policies.includes(`hook-${end}`)),
            passed: stillHolds && passed.includes(id),
            existing: live && { item: toItem(ref.type, live), state: hookState(ref, live) },
          };
        }),
    ),
  );
}

/** Hook objects that outlive the release: those that are there, and those that its delete hooks will leave. */
export async function lastingHooks(
  reader: Reader,
  records: Decoded[],
  { namespace, noHooks }: ReleaseTarget,
): Promise<Reading<Ref>> {
  const allowance = newAllowance();
  const hooks = uniqueBy(
    records.toReversed().flatMap(({ stored }) => stored?.hooks ?? []),
    ({ manifest }) => manifest,
  );
  const refs = await Promise.all(
    hooks.map(async ({ manifest, events, delete_policies }): Promise<Reading<Ref>> => {
      const [declared] = parseDocument(manifest, allowance) ?? [];
      const ref = declared && locate(reader, declared, namespace);
      if (!ref) return readingOf([]);
      if (!noHooks && events.some((event) => event.endsWith('-delete')))
        return readingOf(delete_policies.includes('hook-succeeded') ? [] : [ref]);
      return reader.get(ref);
    }),
  );
  return refine(merge(refs), (all) => uniqueBy(all, refKey));
}
