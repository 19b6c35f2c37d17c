import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../kube/client.ts';
import { type ApiError, asApiError, tolerate } from '../kube/errors.ts';
import { listObjects } from '../kube/objects.ts';
import { ConfigMaps, marks } from '../model/builtins.ts';
import { flatMapAsync } from '../model/collections.ts';
import { digText } from '../model/objects.ts';
import { type Text, t } from '../model/text.ts';
import { exemptionIds } from './exemptions.ts';
import { ofKind } from './home.ts';
import { describeLoan, gateTypes, Loan, putBack } from './loans.ts';
import { LIFETIME } from './lock.ts';
import { getStored, isSilent, runningAttempt } from './records.ts';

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

export const describeAbandoned = (loan: Loan): Text =>
  t`${describeLoan(loan)} was not put back. Run ${'unstick doctor --fix'}.`;
