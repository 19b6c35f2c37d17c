import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Kube } from '../kube/client.ts';
import { tolerate } from '../kube/errors.ts';
import { createObject, deleteObject, getObject, METADATA } from '../kube/objects.ts';
import { ApiServices, ConfigMaps, Crds, MutatingWebhooks, Policies, ValidatingWebhooks } from '../model/builtins.ts';
import { dig, digList, digText, type Manifest, toItem } from '../model/objects.ts';
import { type Text, t } from '../model/text.ts';
import { replaceCurrent } from './change.ts';
import { exemptionIds, withoutExemptions } from './exemptions.ts';
import { atHome, createAtHome, homeMetadata } from './home.ts';
import type { Session } from './session.ts';

export const gateTypes = [MutatingWebhooks, ValidatingWebhooks, Policies];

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
export const Loan = z.object({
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
