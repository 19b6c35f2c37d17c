import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Kube } from '../../kube/api/client.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { type ApiError, asApiError, tolerate } from '../../kube/api/errors.ts';
import { createObject, deleteObject, getObject, METADATA } from '../../kube/api/requests.ts';
import {
  ApiServices,
  ConfigMaps,
  Crds,
  crdVersion,
  Deployments,
  interceptorTypes,
  MutatingPolicies,
  MutatingWebhooks,
  marks,
  minorVersion,
  Policies,
  StatefulSets,
  ValidatingWebhooks,
  withBindings,
} from '../../kube/builtins.ts';
import { type Manifest, type ResourceType, toItem } from '../../kube/objects.ts';
import { type Found, failedRead, listWhole } from '../../kube/reader/listing.ts';
import { merge, narrow, type Reading, refine, seenIn } from '../../kube/reading.ts';
import { atHome, createAtHome, homeMetadata, LIFETIME, ofKind } from '../../records/home.ts';
import { getStored, isSilent, runningAttempt } from '../../records/records.ts';
import { dig, digList, digText, stringifyExact } from '../../text/json.ts';
import { type Text, t } from '../../text/text.ts';
import { replaceCurrent } from '../actions/action.ts';
import { exemptionIds, withoutExemptions } from '../actions/exemptions.ts';
import { type Loan, parseLoan } from '../actions/loan.ts';
import { scaledBack } from '../actions/repair.ts';

const markerRef = ({ id }: Loan) => atHome(ConfigMaps, `loan-${id}`);

/** A loan expires a minute after its run has to end. */
export function newLoan(kube: Kube, terms: Pick<Loan, 'plan' | 'attempt' | 'what'>, endsAt: number): Loan {
  const at = (fromNow: number) => new Date(kube.now() + fromNow).toISOString();
  const id = `${terms.attempt}-${crypto.randomUUID().slice(0, 4)}`;
  return { version: 1, id, ...terms, createdAt: at(0), expires: at(endsAt - Date.now() + 60_000) };
}

/** Writes a loan's marker before its change is made. An exemption brings its own. */
export async function noteLoan(kube: Kube, loan: Loan): Promise<void> {
  if (loan.what.kind === 'exemption') return;
  const ref = markerRef(loan);
  const marker = { metadata: homeMetadata(ref, 'loan'), data: { 'loan.json': stringifyExact(loan) } };
  await createAtHome(kube, ref, marker).catch(tolerate(409));
}

export function describeLoan({ what, plan }: Loan): Text {
  const change = {
    exemption: t`An exemption in ${what.name}`,
    api: t`The removal of APIService ${what.name}`,
    replica: t`The start of ${what.name}`,
    crd: t`A temporary change to CRD ${what.name}`,
  };
  return t`${change[what.kind]}, made for plan ${plan},`;
}

/** Undoes a loan's change and nothing else. It is safe to repeat. */
export async function putBack(kube: Kube, loan: Loan): Promise<void> {
  const { what } = loan;
  const { name } = what;
  if (what.kind === 'exemption') {
    const type = interceptorTypes.find(({ resource }) => resource === what.resource) ?? ValidatingWebhooks;
    await replaceCurrent(kube, { type: { ...type, version: what.version ?? type.version }, name }, (current) =>
      exemptionIds(current).includes(loan.id) ? withoutExemptions(current, loan.id) : undefined,
    );
    return;
  }
  if (what.kind === 'api') await createObject(kube, { type: ApiServices, name }, what.original).catch(tolerate(409));
  else if (what.kind === 'replica') {
    const type = what.resource === StatefulSets.resource ? StatefulSets : Deployments;
    await replaceCurrent(kube, { type, name, namespace: what.namespace, uid: what.uid }, scaledBack);
  } else {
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

/** The type at the version that the cluster serves, if it does. Before it is stable, that takes a feature gate. */
async function servedMutatingPolicies(cluster: Cluster): Promise<ResourceType[]> {
  if (minorVersion(cluster) < 32) return [];
  const path = `/apis/${MutatingPolicies.group}`;
  const versions = digList(await cluster.kube.send({ path }), 'versions').flatMap(
    (one) => digText(one, 'version') ?? [],
  );
  for (const version of versions.filter((one) => one !== 'v1' || minorVersion(cluster) >= 36)) {
    const resources = digList(await cluster.kube.send({ path: `${path}/${version}` }), 'resources');
    if (resources.some((one) => digText(one, 'name') === MutatingPolicies.resource))
      return [{ ...MutatingPolicies, version }];
  }
  return [];
}

async function findLoans(cluster: Cluster): Promise<Reading<Loan>> {
  const list = async (types: ResourceType[]) =>
    merge(await Promise.all(types.map((type) => listWhole<Manifest>(cluster, type, {}))));
  // A policy can guard webhook configurations, so its exemption is put back after theirs.
  const [markers, ...configurations] = await Promise.all([
    listWhole(cluster, ConfigMaps, ofKind('loan')),
    list([MutatingWebhooks, ValidatingWebhooks, ...withBindings(minorVersion(cluster) < 30 ? [] : [Policies])]),
    servedMutatingPolicies(cluster).then(
      (types) => list(withBindings(types)),
      (error) => failedRead(cluster, MutatingPolicies, asApiError(error)),
    ),
  ]);
  // Exemptions come last, because putting back the others may need them.
  return merge([
    refine(markers, (all) => all.flatMap(({ body }) => parseLoan(digText(body, 'data', 'loan.json')) ?? [])),
    refine(merge(configurations), (all) => all.flatMap(exemptionsIn)),
  ]);
}

const exemptionsIn = ({ item, body }: Found): Loan[] =>
  exemptionIds(body).map((id) => {
    const never = new Date(0).toISOString();
    const marker = parseLoan(body.metadata.annotations?.[marks.loan + id]);
    // The marker speaks only for the object it is on. A condition that has lost its marker is nobody's.
    const { resource, version } = item.type;
    const what = { kind: 'exemption', resource, version, name: item.name, original: undefined } as const;
    return { version: 1, plan: 'unknown', attempt: '', createdAt: never, expires: never, ...marker, id, what };
  });

/** The loans of runs that have died. Telling takes one heartbeat of a live run, or the lifetime of a dead one. */
export async function abandonedLoans(cluster: Cluster): Promise<Reading<Loan>> {
  const { kube } = cluster;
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
    const loans = await findLoans(cluster);
    const states = await Promise.all(seenIn(loans).map(stateOf));
    if (!states.includes('unknown')) return narrow(loans, (_, index) => states[index] === 'dead');
    await sleep(400);
  }
}

/** One that cannot be put back now keeps its marker, so `scan` and `doctor` go on reporting it. */
export async function putBackAll(kube: Kube, loans: Loan[]): Promise<{ loan: Loan; failure?: ApiError }[]> {
  const results = [];
  for (const loan of loans) results.push({ loan, failure: (await putBack(kube, loan).catch(asApiError)) ?? undefined });
  return results;
}

export const describeAbandoned = (loan: Loan): Text =>
  t`${describeLoan(loan)} was not put back. Run ${'unstick doctor --fix'}.`;
