import { previewNumber } from '../../config/previews.ts';
import { count, type Text, t } from '../../text/text.ts';
import { listNamespaces } from '../../workflow/previews.ts';
import { asProblem } from '../failure.ts';
import { timeLeft } from '../runs/options.ts';
import { cleanUpPreview, type PreviewCluster, type PreviewOutcome } from './clean-up.ts';

/** Well inside GitHub's limits on creating content, and on the requests of a workflow's token. */
const MOST_HANDLED = 10;
const MOST_LOOKED_AT = 100;

/** For a scheduled scan: the previews whose pull requests have closed. Returns what there is to say about them. */
export async function cleanUpMissed(opened: PreviewCluster): Promise<Text[]> {
  const waiting = await closedPreviews(opened);
  const lines: Text[] = [];
  let [handled, lookedAt] = [0, 0];
  while (waiting.length && handled < MOST_HANDLED && lookedAt < MOST_LOOKED_AT && timeLeft(opened.settings) > 0) {
    const batch = waiting.splice(0, Math.min(MOST_HANDLED - handled, MOST_LOOKED_AT - lookedAt));
    lookedAt += batch.length;
    await Promise.all(
      batch.map(async ({ number, namespace }) => {
        const outcome = await cleanUpPreview(opened, number, namespace, 0).catch((error): PreviewOutcome => {
          const { text } = asProblem(error, opened.log);
          return { kind: 'left', reason: t`Cleaning up namespace ${namespace.name} met a problem. ${text}` };
        });
        if (outcome.kind === 'passed') return;
        if (outcome.kind === 'handled' || outcome.isNews) handled++;
        const told = t`Namespace ${namespace.name}: pull request ${String(number)} has the report or the plan.`;
        lines.push(outcome.kind === 'left' ? outcome.reason : told);
      }),
    );
  }
  return waiting.length ? [...lines, t`The next scan looks at ${count(waiting.length, 'more preview')}.`] : lines;
}

/** Newest first, so that those which are left alone for good do not hold up the others. */
async function closedPreviews({ repository: { github, where }, cluster, policy }: PreviewCluster) {
  const previews = (await listNamespaces(cluster)).flatMap((namespace) =>
    policy.previews.flatMap((rule) => {
      const number = previewNumber(rule.namespace, namespace.name);
      return number ? [{ number, namespace }] : [];
    }),
  );
  if (!previews.length) return [];
  const open = await github.paginate(github.rest.pulls.list, { ...where, state: 'open', per_page: 100 });
  return previews
    .filter(({ number }) => !open.some((pull) => pull.number === number))
    .sort((a, b) => b.namespace.createdAt - a.namespace.createdAt);
}
