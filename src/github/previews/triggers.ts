import { previewName, previewNumber } from '../../config/previews.ts';
import { listNamespaces, readNamespace } from '../../previews/management.ts';
import { markdown } from '../../render/markdown.ts';
import { sameName } from '../../syntax/names.ts';
import { count, Problem, type Text, t } from '../../text/text.ts';
import { withCluster } from '../cluster.ts';
import { asProblem, problemView } from '../failure.ts';
import { loadPolicies } from '../policy.ts';
import type { PullEvent } from '../request.ts';
import { timeLeft } from '../runs/comment.ts';
import { openThread } from '../thread.ts';
import { postOwedReports } from '../unattended/late-reports.ts';
import { cleanUpPreview, type PreviewCluster, type PreviewOutcome } from './clean-up.ts';

/** Argo CD and Flux let go within this time when a webhook tells them. If they poll, a scheduled scan follows up. */
const PATIENCE = 3 * 60_000;

/** Cleans up after a pull request on every cluster that has previews of its repository. */
export async function cleanUpAfter({ settings, log, repository, number }: PullEvent): Promise<void> {
  const wanted = Object.values(settings.config.clusters).some(
    ({ previews, allowPublicRepositories }) =>
      (repository.isPrivate || allowPublicRepositories) &&
      previews.some((rule) => sameName(rule.repository, repository.fullName)),
  );
  if (!wanted) return;

  async function complain(error: unknown, about: string): Promise<void> {
    const problem = new Problem(t`The preview was not cleaned up. ${asProblem(error, log).text}`);
    const thread = openThread(repository, number, settings.signingKey);
    await thread.post(markdown(problemView(problem)), { kind: 'reply', key: `problem:preview:${about}` });
  }
  const policies = (await loadPolicies(repository, settings.config).catch((error) => complain(error, 'policy'))) ?? [];
  const previews = policies.flatMap((policy) =>
    policy.previews.map(({ namespace }) => ({ policy, name: previewName(namespace, number) })),
  );
  const attempts = previews.map(({ policy, name }) =>
    withCluster({ settings, log, repository, policies }, policy, async (opened) => {
      const namespace = await readNamespace(opened.cluster, name);
      const patience = Math.min(PATIENCE, timeLeft(settings) / 2);
      const outcome = namespace && (await cleanUpPreview(opened, number, namespace, patience));
      await postOwedReports(opened, number);
      log.info(
        { cluster: policy.cluster, namespace: name, outcome: outcome?.kind ?? 'absent' },
        'Looked for a preview',
      );
    }).catch((error) => complain(error, `${policy.cluster}/${name}`)),
  );
  // A host may stop as soon as this returns, so one failure must not cut the others short.
  await Promise.allSettled(attempts);
  await Promise.all(attempts);
}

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
