import { sameName } from '../../commands/names.ts';
import { previewName } from '../../config/previews.ts';
import { markdown } from '../../render/markdown.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import { readNamespace } from '../../workflow/previews.ts';
import { withCluster } from '../cluster.ts';
import { asProblem, problemView } from '../failure.ts';
import { loadPolicies } from '../policy.ts';
import type { PullEvent } from '../request.ts';
import { timeLeft } from '../runs/options.ts';
import { openThread } from '../thread.ts';
import { postOwedReports } from '../unattended/late-reports.ts';
import { cleanUpPreview } from './clean-up.ts';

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
