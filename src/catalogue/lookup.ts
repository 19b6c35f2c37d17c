import { matchesGlob } from '../data/glob.ts';
import { type ResourceType, typeName } from '../kubernetes/objects.ts';
import type { Catalogue, Operator } from '../model/catalogue.ts';
import { type Text, t, words } from '../text/text.ts';

export function knownOperator(
  { operators }: Catalogue,
  finalizer: string,
  type: Pick<ResourceType, 'group' | 'resource'>,
): Operator | undefined {
  return operators.find(
    ({ finalizers, types = ['*'] }) =>
      finalizers.some((glob) => matchesGlob(glob, finalizer)) &&
      types.some((glob) => matchesGlob(glob, typeName(type))),
  );
}

/** Helm puts a release's name in front, so `prod-cert-manager` counts as `cert-manager`. `cert-manager-webhook` does not. */
export const isWorkloadOf = ({ workloads = [] }: Operator, name: string): boolean =>
  workloads.some((glob) => matchesGlob(glob, name) || matchesGlob(`*-${glob}`, name));

/** Some of a row's text, such as its name. What a user wrote is only ever shown literally. */
export const rowText = ({ custom }: Operator, text: string): Text => (custom ? t`${text}` : words(text));
