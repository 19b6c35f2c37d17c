import { cachedOn, memoize } from '../data/collections.ts';
import { matchesGlob } from '../data/glob.ts';
import { type ResourceType, typeName } from '../kubernetes/objects.ts';
import type { Catalogue, Operator } from '../model/catalogue.ts';
import { type Text, t, words } from '../text/text.ts';

/** Thousands of objects ask about the same finalizer. */
const finderIn = cachedOn(({ operators }: Catalogue) =>
  memoize(
    (finalizer: string, type: string) =>
      operators.find(
        ({ finalizers, types = ['*'] }) =>
          finalizers.some((glob) => matchesGlob(glob, finalizer)) && types.some((glob) => matchesGlob(glob, type)),
      ),
    (finalizer, type) => `${type} ${finalizer}`,
  ),
);

export const knownOperator = (
  catalogue: Catalogue,
  finalizer: string,
  type: Pick<ResourceType, 'group' | 'resource'>,
): Operator | undefined => finderIn(catalogue)(finalizer, typeName(type));

/** Helm puts a release's name in front, so `prod-cert-manager` counts as `cert-manager`. `cert-manager-webhook` does not. */
export const isWorkloadOf = ({ workloads = [] }: Operator, name: string): boolean =>
  workloads.some((glob) => matchesGlob(glob, name) || matchesGlob(`*-${glob}`, name));

/** Whether a container, command or image of this name does the operator's cleanups for it. */
export const isDelegateOf = ({ delegates = [] }: Operator, program: string): boolean =>
  delegates.some((glob) => matchesGlob(glob, program));

/** Some of a row's text, such as its name. What a user wrote is only ever shown literally. */
export const rowText = ({ custom }: Operator, text: string): Text => (custom ? t`${text}` : words(text));
