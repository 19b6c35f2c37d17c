import { dig, digList, digText, type Manifest } from '../model/objects.ts';

/** A version's schema that accepts any object and prunes nothing. */
export const ANY_OBJECT = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };

export const storageVersion = (crd: Manifest | undefined): string | undefined =>
  digText(
    digList(crd, 'spec', 'versions').find((entry) => dig(entry, 'storage')),
    'name',
  );
