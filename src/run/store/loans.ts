import { isDeepStrictEqual } from 'node:util';
import { replaceCurrent } from '../../actions/change.ts';
import { exemptionIds, withoutExemptions } from '../../actions/exemptions.ts';
import type { Kube } from '../../cluster/client.ts';
import { deleteObject } from '../../cluster/delete.ts';
import { tolerate } from '../../cluster/errors.ts';
import { createObject, getObject, METADATA } from '../../cluster/objects.ts';
import { dig } from '../../data/dig.ts';
import { stringifyExact } from '../../data/exact-json.ts';
import { ApiServices, ConfigMaps, Crds, interceptorTypes, ValidatingWebhooks } from '../../kubernetes/builtins.ts';
import { crdVersion } from '../../kubernetes/crd.ts';
import { toItem } from '../../kubernetes/objects.ts';
import type { Loan } from '../../model/loan.ts';
import { atHome, createAtHome, homeMetadata } from '../../store/home.ts';
import { type Text, t } from '../../text/text.ts';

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
