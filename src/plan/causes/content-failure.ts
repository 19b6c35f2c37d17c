import { Namespaces } from '../../kubernetes/builtins.ts';
import { is } from '../../kubernetes/objects.ts';
import { contentFailure } from '../../kubernetes/refusals.ts';
import { hasUnseenContent } from '../../model/scope.ts';
import { excerpt } from '../../text/redact.ts';
import { t } from '../../text/text.ts';
import type { Diagnose, Finding } from '../finding.ts';
import { named } from '../phrases.ts';
import { tooLargeToMark } from './oversized.ts';

/** What the namespace controller says went wrong, where the inspection has found nothing that would explain it. */
export const failedContent: Diagnose = (facts) => {
  const explained = new Set(
    [...facts.intercepted, ...facts.admission.unconverted.map(({ member }) => member), ...tooLargeToMark(facts)].map(
      ({ scope }) => scope,
    ),
  );
  return facts.doomed.flatMap((member): Finding[] => {
    const { item, scope } = member;
    const message = is(item, Namespaces) && contentFailure(facts.bodies.get(item.uid));
    if (!message || explained.has(scope) || hasUnseenContent(scope) || scope.corrupt.length) return [];
    // The condition stays until the controller's next try.
    const left = facts.inside(member).flatMap((content) => (content.item.deletedAt === undefined ? content.item : []));
    if (!left.length) return [];
    const summary = t`Kubernetes has failed to delete ${named(left)} in ${named([item])}. It reports: ${excerpt(message)}`;
    return [{ targets: [scope.index], cause: { kind: 'namespace-controller', key: 'content-failure', summary } }];
  });
};
