import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Kube } from '../kube/client.ts';
import { type ApiError, asApiError, tolerate } from '../kube/errors.ts';
import { createObject, deleteObject, getObject, listObjects, METADATA } from '../kube/objects.ts';
import {
  ApiServices,
  ConfigMaps,
  Crds,
  MutatingWebhooks,
  marks,
  Policies,
  ValidatingWebhooks,
} from '../model/builtins.ts';
import { flatMapAsync } from '../model/collections.ts';
import { dig, digList, digText, type Manifest, toItem } from '../model/objects.ts';
import { type Text, t } from '../model/text.ts';
import { replaceCurrent } from './change.ts';
import { exemptionIds, withoutExemptions } from './exemptions.ts';
import { atHome, createAtHome, homeMetadata, ofKind } from './home.ts';
import { LIFETIME } from './lock.ts';
import { getStored, isSilent, runningAttempt } from './records.ts';
import type { Session } from './session.ts';

const gateTypes = [MutatingWebhooks, ValidatingWebhooks, Policies];

const Borrowed = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('exemption'), resource: z.string(), name: z.string(), original: z.unknown() }),
  z.object({ kind: z.literal('api'), name: z.string(), original: z.record(z.string(), z.unknown()) }),
  z.object({
    kind: z.literal('crd'),
    name: z.string(),
    uid: z.string(),
    edits: z.array(
      z.object({
        version: z.string(),
        field: z.enum(['served', 'storage', 'schema']),
        value: z.unknown(),
        original: z.unknown(),
      }),
    ),
  }),
]);

/**
 * The marker of one temporary change. An exemption's is an annotation written together with it, since a catch-all
 * webhook blocks every other write. Any other's is a ConfigMap, written first.
 */
const Loan = z.object({
  version: z.literal(1),
  id: z.string(),
  plan: z.string(),
  attempt: z.string(),
  createdAt: z.iso.datetime(),
  expires: z.iso.datetime(),
  what: Borrowed,
});
export type Loan = z.infer<typeof Loan>;

const markerRef = ({ id }: Loan) => atHome(ConfigMaps, `loan-${id}`);

/** Notes a change before it is made, so that it is put back even if its reply is lost. */
export async function borrow(session: Session, what: Loan['what']): Promise<Loan> {
  const { kube, plan, attempt, deadline, loans } = session;
  const [createdAt, expires] = [0, deadline - Date.now() + 60_000].map((ms) =>
    new Date(kube.now() + ms).toISOString(),
  ) as [string, string];
  const loan: Loan = {
    version: 1,
    id: `${attempt}-${crypto.randomUUID().slice(0, 4)}`,
    plan,
    attempt,
    createdAt,
    expires,
    what,
  };
  loans.push(loan);
  if (what.kind === 'exemption') return loan;
  const ref = markerRef(loan);
  await createAtHome(kube, ref, {
    metadata: homeMetadata(ref, 'loan'),
    data: { 'loan.json': JSON.stringify(loan) },
  }).catch(tolerate(409));
  return loan;
}

export function describeLoan({ what, plan }: Loan): Text {
  const change = {
    exemption: t`An exemption in ${what.name}`,
    api: t`The removal of APIService ${what.name}`,
    crd: t`A temporary change to CRD ${what.name}`,
  };
  return t`${change[what.kind]}, made for plan ${plan},`;
}

/** Undoes a loan's change and nothing else. It is safe to repeat. */
export async function putBack(kube: Kube, loan: Loan): Promise<void> {
  const { what } = loan;
  const { name } = what;
  if (what.kind === 'exemption') {
    const type = gateTypes.find(({ resource }) => resource === what.resource) ?? ValidatingWebhooks;
    await replaceCurrent(kube, { type, name }, (current) =>
      exemptionIds(current).includes(loan.id) ? withoutExemptions(current, loan.id) : undefined,
    );
    return;
  }
  if (what.kind === 'api') await createObject(kube, { type: ApiServices, name }, what.original).catch(tolerate(409));
  else {
    await replaceCurrent(kube, { type: Crds, name, uid: what.uid }, (crd) => {
      const untouched = what.edits.every(({ version, field, value }) =>
        isDeepStrictEqual(dig(crdVersion(crd, version), field), value),
      );
      for (const { version, field, original } of what.edits)
        Object.assign(crdVersion(crd, version), { [field]: original });
      // If somebody has changed these fields since, theirs is the newer wish.
      return untouched ? crd : undefined;
    });
  }
  const marker = await getObject(kube, markerRef(loan), METADATA);
  if (marker) await deleteObject(kube, toItem(ConfigMaps, marker));
}

export const crdVersion = (crd: Manifest, name: string): object =>
  digList(crd, 'spec', 'versions').find((version) => digText(version, 'name') === name) ?? {};

function parseLoan(json = ''): Loan | undefined {
  try {
    return Loan.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}

async function findLoans(kube: Kube): Promise<Loan[]> {
  const markers = listObjects(
    kube,
    ConfigMaps,
    { ...ofKind('loan'), whole: true },
    (marker) => parseLoan(digText(marker, 'data', 'loan.json')) ?? [],
  );
  const exemptions = flatMapAsync(gateTypes, async (type) => {
    const found = await listObjects(kube, type, { whole: true }, (manifest) =>
      exemptionIds(manifest).map((id): Loan => {
        const never = new Date(0).toISOString();
        const marker = parseLoan(manifest.metadata.annotations?.[marks.loan + id]);
        // The marker speaks only for the object it is on. A condition that has lost its marker is nobody's.
        const what = {
          kind: 'exemption',
          resource: type.resource,
          name: manifest.metadata.name,
          original: undefined,
        } as const;
        return { version: 1, plan: 'unknown', attempt: '', createdAt: never, expires: never, ...marker, id, what };
      }),
    ).catch(tolerate(403, 404));
    return found?.flat() ?? [];
  });
  // Exemptions come last, because putting back the others may need them.
  return (await Promise.all([markers.then((found) => found.flat()), exemptions])).flat();
}

/** The loans of runs that have died. Telling takes one heartbeat of a live run, or the lifetime of a dead one. */
export async function abandonedLoans(kube: Kube): Promise<Loan[]> {
  const firstSigns = new Map<string, number>();
  async function stateOf(loan: Loan): Promise<'dead' | 'alive' | 'unknown'> {
    if (kube.now() > Date.parse(loan.expires)) return 'dead';
    const stored = await getStored(kube, loan.plan);
    // An exemption for unstick's own records comes before the record.
    if (!stored?.record.attempts.some(({ id }) => id === loan.attempt)) {
      return Math.abs(kube.now() - Date.parse(loan.createdAt)) > LIFETIME ? 'dead' : 'unknown';
    }
    if (runningAttempt(stored)?.id !== loan.attempt || isSilent(kube, stored)) return 'dead';
    if (!firstSigns.has(loan.attempt)) firstSigns.set(loan.attempt, stored.aliveAt);
    return firstSigns.get(loan.attempt) === stored.aliveAt ? 'unknown' : 'alive';
  }
  for (;;) {
    const loans = await findLoans(kube);
    const states = await Promise.all(loans.map(stateOf));
    if (!states.includes('unknown')) return loans.filter((_, index) => states[index] === 'dead');
    await sleep(400);
  }
}

/** One that cannot be put back now keeps its marker, so `scan` and `doctor` go on reporting it. */
export async function putBackAbandoned(kube: Kube): Promise<{ loan: Loan; failure?: ApiError }[]> {
  const results = [];
  for (const loan of await abandonedLoans(kube))
    results.push({ loan, failure: (await putBack(kube, loan).catch(asApiError)) ?? undefined });
  return results;
}
