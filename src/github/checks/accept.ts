import { z } from 'zod';
import type { Report } from '../../render/check.ts';
import { paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { usage } from '../../syntax/table.ts';
import { digest } from '../../text/json.ts';
import { list, Problem, t } from '../../text/text.ts';
import { requireRole } from '../people.ts';
import { type ClusterPolicy, chooseClusters } from '../policy.ts';
import { type Command, type PullEvent, type Request, say } from '../request.ts';
import { pack, sign, unpack } from '../state.ts';
import { type Pull, readPull } from './pull.ts';
import { type CheckRun, findCheckRun, outputOf, writeCheckRun } from './runs.ts';

/** What a check has found on one cluster. */
export interface Finding {
  policy: ClusterPolicy;
  report: Report;
  /** Stands for what is at stake. There is none if the cluster was not checked. */
  stakes?: string;
  /** The hidden note by which an incident finds the pull request. */
  concerns?: string;
}

/** A check run's hidden state. It is signed, since any workflow can write a check run. */
const State = z.object({
  /** Those who chose what the commit holds. */
  authors: z.array(z.number()),
  /** An acceptance holds for as long as a new check has the same. */
  stakes: z.string(),
  acceptedBy: z.string().optional(),
});
type State = z.infer<typeof State>;

type Place = Pick<PullEvent, 'settings' | 'repository'>;
type Existing = Awaited<ReturnType<typeof findCheckRun>>;

const NOTE = /\n?<!-- unstick check v1 ([\w-]+)\.([\w-]+) -->/;

function noteOf({ settings, repository }: Place, pull: Pull, cluster: string, packed: string): string {
  const scope = { signingKey: settings.signingKey, repository: repository.id, thread: pull.number };
  const signature = sign(scope, 'check v1', JSON.stringify([pull.head.sha, cluster, packed]));
  return `<!-- unstick check v1 ${packed}.${signature.toString('base64url')} -->`;
}

function stateIn(place: Place, pull: Pull, cluster: string, run: Existing): State | undefined {
  const [note = '', packed = ''] = NOTE.exec(run?.output.text ?? '') ?? [];
  return digest(note.trim()) === digest(noteOf(place, pull, cluster, packed)) ? unpack(packed, State) : undefined;
}

const short = ({ head }: Pull) => head.sha.slice(0, 7);

const accepted = (login: string, output: CheckRun['output']) => ({
  conclusion: 'neutral' as const,
  output: { ...output, title: `Accepted by ${login}: ${output.title}`.slice(0, 200) },
});

/** The check run for a finding. It keeps the acceptance of the `earlier` run on this commit, unless something else is at stake now. */
export function withAcceptance(
  push: PullEvent & { isRerun?: boolean },
  pull: Pull,
  finding: Finding,
  earlier: Existing,
): CheckRun {
  const { policy, report, concerns } = finding;
  const { cluster } = policy;
  const old = stateIn(push, pull, cluster, earlier);
  const stakes = digest(pull.base.ref, finding.stakes);
  const acceptedBy = old?.stakes === stakes ? old.acceptedBy : undefined;
  const authors = [
    ...new Set([pull.user.id, ...(old?.authors ?? []), ...(push.isRerun && old ? [] : [push.sender.id])]),
  ];
  const text = [concerns ?? [], noteOf(push, pull, cluster, pack({ authors, stakes, acceptedBy }))].flat().join('\n');
  const run = { cluster, id: earlier?.id, output: outputOf(report, text) };
  if (report.isClear) return { ...run, conclusion: 'success' };
  if (acceptedBy) return { ...run, ...accepted(acceptedBy, run.output) };
  if (!policy.check.block) return { ...run, conclusion: 'neutral' };
  const next = t`To merge anyway, a second person comments ${`/unstick accept ${short(pull)}`}.`;
  const summary = [...report.summary, ...paragraph(next)];
  return { ...run, conclusion: 'failure', output: outputOf({ ...report, summary }, text) };
}

/** `/unstick accept`: a second person takes on what the check has found, for one commit. */
export async function accept(request: Request, { commit, cluster }: Command<'accept'>): Promise<void> {
  const { repository, issue, person, thread } = request;
  if (!issue.pull_request)
    throw usage(t`Only a pull request has a check. For a plan, comment ${'/unstick approve ID'}.`);
  const key = `accept:${request.key}`;
  // A delivery that is repeated after a push must not accept that.
  if (await thread.find(key)) return;
  const pull = await readPull(repository, issue.number);
  const again = t`Read it, then comment ${`/unstick accept ${short(pull)}`}.`;
  if (commit && !pull.head.sha.startsWith(commit)) {
    throw new Problem(t`${commit} is not the last commit, which has a check of its own. ${again}`);
  }
  const policies = chooseClusters(request.policies, cluster).filter(({ paths }) => paths);
  if (!policies.length) throw usage(t`There is no check, since the policy gives no ${'paths'}.`);
  const runs = await Promise.all(
    policies.map(async (policy) => {
      const run = await findCheckRun(repository, pull, policy.cluster);
      const state = stateIn(request, pull, policy.cluster, run);
      if (run && state) return { policy, run, state };
      throw new Problem(t`Commit ${short(pull)} has no check for ${policy.cluster} yet. Wait for it, or re-run it.`);
    }),
  );
  const open = runs.filter(({ run, state }) => run.conclusion !== 'success' && !state.acceptedBy);
  if (!open.length) return say(request, t`The check of commit ${short(pull)} has nothing left to accept.`);
  for (const { policy, run, state } of open) {
    await requireRole(request, policy, 'approvers');
    if (state.authors.includes(person.id)) {
      throw new Problem(t`${person.login} opened this pull request or pushed to it, so somebody else has to accept.`);
    }
    if (!(Date.parse(run.completed_at ?? '') <= Date.parse(request.at))) {
      throw new Problem(t`The check for ${policy.cluster} is newer than this comment. ${again}`);
    }
  }

  const found = list(
    open.map(({ policy, run }) => t`on ${policy.cluster}: ${run.output.title ?? ''}`),
    20,
  );
  const record = t`${person.login} accepts what the check has found for commit ${short(pull)}, ${found}. A new push needs a new acceptance.`;
  await thread.post(markdown(paragraph(record)), { kind: 'reply', key });
  for (const { policy, run, state } of open) {
    const { cluster } = policy;
    const note = noteOf(request, pull, cluster, pack({ ...state, acceptedBy: person.login }));
    const { title, summary, text } = run.output;
    const output = { title: title ?? '', summary: summary ?? '', text: `${text?.replace(NOTE, '')}\n${note}` };
    await writeCheckRun(repository, pull, { cluster, id: run.id, ...accepted(person.login, output) });
  }
}
