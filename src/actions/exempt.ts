import { canTry, dryRun } from '../cluster/dry-run.ts';
import { asApiError } from '../cluster/errors.ts';
import { username } from '../cluster/identity.ts';
import { unique } from '../data/collections.ts';
import { marks } from '../kubernetes/builtins.ts';
import type { Cover, Interceptor } from '../model/admission.ts';
import type { Write } from '../model/scope.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { type Action, type ActionContext, Intercepted, type Outcome, updating } from './action.ts';
import { replaceCurrent } from './change.ts';
import { conditionalFor, expressionsFor, SELF_REVIEWS, withoutExemptions } from './exemptions.ts';
import { poll } from './poll.ts';

interface Exemption extends Action {
  cover: Cover;
}

/** Lets the covered requests past a webhook or policy. `confirm` is one of them, to try afterwards. */
export const exempt = (interceptor: Interceptor, cover: Cover, confirm?: Write): Exemption => ({
  kind: 'exempt',
  ...updating(interceptor.item),
  borrows: 'for the run',
  cover,
  // One edit serves all the targets that a webhook blocks.
  merge: (all) => exempt(interceptor, jointCover(all.map((one) => one.cover)), confirm),
  perform: (context) => perform(context, interceptor, cover, confirm),
});

const jointCover = (covers: Cover[]): Cover => ({
  namespaces: unique(covers.flatMap(({ namespaces }) => namespaces)),
  uids: unique(covers.flatMap(({ uids }) => uids)),
  types: covers.flatMap(({ types }) => types),
  named: covers.flatMap(({ named }) => named),
  home: covers.some(({ home }) => home),
});

async function perform(
  { kube, signal, borrow, identity }: ActionContext,
  interceptor: Interceptor,
  cover: Cover,
  confirm?: Write,
): Promise<Outcome> {
  const what = { kind: 'exemption', resource: interceptor.item.type.resource, name: interceptor.item.name } as const;
  const loan = await borrow({ ...what, original: undefined });
  const apply = (expressions: string[]) =>
    replaceCurrent(kube, interceptor.item, (current) => {
      const manifest = withoutExemptions(current, loan.id);
      const part = conditionalFor(manifest, interceptor);
      if (!part) return undefined;
      const marker = {
        ...loan,
        what: { ...what, original: { gate: interceptor.name, matchConditions: part.matchConditions ?? [] } },
      };
      const ours = expressions.map((expression, index) => ({ name: `${marks.loan}${loan.id}.${index}`, expression }));
      part.matchConditions = [...(part.matchConditions ?? []), ...ours];
      manifest.metadata.annotations = {
        ...manifest.metadata.annotations,
        [marks.loan + loan.id]: JSON.stringify(marker),
      };
      return manifest;
    });

  /** Learns our own name, past this webhook if it stands in the way of that too. */
  async function whoAmI(): Promise<string | undefined> {
    let answer = await username(kube).catch(asApiError);
    if (answer instanceof Error) {
      await apply([SELF_REVIEWS]);
      await poll(2000, signal, async () => {
        answer = await username(kube).catch(asApiError);
        return !(answer instanceof Error);
      });
    }
    return answer instanceof Error ? undefined : answer;
  }
  const needsName = cover.home || cover.named.length > 0;
  if (needsName) identity.username ??= await whoAmI();
  const me = identity.username;
  // Another webhook blocks the question too. Once that is lifted, this exemption is made again.
  if (needsName && !me)
    throw new Intercepted(t`The API server would not tell unstick its own user name, which the exemption needs.`);
  if (!(await apply(expressionsFor(cover, me)))) return 'unneeded';

  if (!confirm || !canTry(confirm)) return 'changed';
  let stillBlocks = false;
  const started = Date.now();
  await poll(10_000, signal, async () => {
    const { error, readded } = await dryRun(kube, confirm, { timeout: 1000 });
    stillBlocks = error?.interceptor?.name === interceptor.name;
    // A timeout or a changed result names nobody, and may be another webhook's doing.
    const anonymous = readded || (error && !error.interceptor && [0, 422].includes(error.status));
    return !stillBlocks && (!anonymous || Date.now() - started > 1500);
  });
  if (stillBlocks)
    throw new Problem(
      t`The exemption from ${interceptor.name} did not take effect. Something, such as GitOps, may be reverting it.`,
    );
  return 'changed';
}
