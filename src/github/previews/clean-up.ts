import { z } from 'zod';
import { previewNumber } from '../../config/previews.ts';
import { fullName } from '../../engine/phrases.ts';
import { isOver } from '../../engine/plan/types.ts';
import type { Item } from '../../kube/objects.ts';
import { createReader } from '../../kube/reader/reader.ts';
import { waitUntilUnmanaged } from '../../previews/management.ts';
import { paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { type Target, targetOf } from '../../syntax/target.ts';
import { requestWords } from '../../syntax/words.ts';
import { previewReleases } from '../../targets/helm/inspect/in-namespace.ts';
import { proposeAgain } from '../../targets/propose.ts';
import { request as command, listOf, type Text, t } from '../../text/text.ts';
import type { ClusterRequest, RepositoryCluster } from '../cluster.ts';
import type { Request } from '../request.ts';
import { pack, unpack } from '../state.ts';
import { openThread } from '../thread.ts';
import { stateOfReport } from '../unattended/owed.ts';
import { runOrPublish } from '../unattended/run-or-publish.ts';
import { type Closing, readClosing, whyNotItsPreview } from './closing.ts';

export type PreviewCluster = RepositoryCluster & Pick<Request, 'settings' | 'log' | 'policies'>;

/** `passed`: there was nothing to do, or somebody else has done it. */
export type PreviewOutcome =
  { kind: 'passed' } | { kind: 'left'; reason: Text; isNews?: boolean } | { kind: 'handled' };

/**
 * Asks for the deletion of a pull request's preview, if GitHub says that it is closed. `patience` is how many
 * milliseconds Argo CD or Flux gets to let go of it.
 */
export async function cleanUpPreview(
  opened: PreviewCluster,
  number: number,
  namespace: Item,
  patience: number,
): Promise<PreviewOutcome> {
  const { repository, cluster } = opened;
  const closing = await readClosing(repository, number);
  if (!closing) return { kind: 'passed' };
  const request = asRequested(opened, closing, namespace);
  const { thread, key, person } = request;
  if ((await thread.find(key)) || (await stateOfReport(cluster, key)) === 'in hand') return { kind: 'passed' };

  if (closing.issue.locked) {
    const why = t`pull request ${String(number)} is locked, so unstick cannot report there. Unlock it for the next scan.`;
    return { kind: 'left', reason: leftAlone(request, namespace, why) };
  }
  const stranger = whyNotItsPreview(namespace, closing);
  if (stranger) return leave(request, namespace, t`${stranger}.`);
  const managed = await leaveIfManaged(request, namespace, patience);
  if (managed) return managed;

  // Pinned by its UID, so that a namespace which has taken its name meanwhile is not mistaken for it.
  const plan = await proposeAgain(cluster, [targetOf(namespace), ...(await releasesOf(opened, namespace))]);
  if (plan.targets.every(({ state }) => isOver(state))) return { kind: 'passed' };
  const [refusal] = plan.refusals;
  if (refusal) return leave(request, namespace, refusal);

  const draft = { plan, thread, key, requesters: [person], closedAt: closing.at };
  await runOrPublish(request, draft, { only: namespace.name });
  return { kind: 'handled' };
}

/** A namespace that is being deleted has lost its records, or is about to. */
async function releasesOf({ cluster, policy }: PreviewCluster, { name, deletedAt }: Item): Promise<Target[]> {
  const isWanted = policy.previews.some(({ namespace, releases }) => releases && previewNumber(namespace, name));
  return isWanted && deletedAt === undefined ? previewReleases(await createReader(cluster), name) : [];
}

/** The closing as a request by whoever closed it. It is the operator's rule that entitles it, and not their role. */
const asRequested = (opened: PreviewCluster, { issue, at, by }: Closing, { uid }: Item): ClusterRequest => ({
  ...opened,
  issue,
  thread: openThread(opened.repository, issue.number, opened.settings.signingKey),
  person: by,
  key: `preview:${uid}:${at}`,
  at,
  repeated: Promise.resolve(false),
});

const leftAlone = ({ cluster }: ClusterRequest, { name }: Item, why: Text) =>
  t`Namespace ${name} on ${cluster.name} was left alone: ${why}`;

/** The deployers in this cluster that managed a preview, as its pull request remembers them for a later scan. */
const Deployers = z.array(
  z.object({
    type: z.object({
      group: z.string(),
      version: z.string(),
      resource: z.string(),
      kind: z.string(),
      namespaced: z.boolean(),
    }),
    name: z.string(),
    namespace: z.string().optional(),
  }),
);
/** The marks of any others are left for a person to judge. */
const MOST_REMEMBERED = 50;

async function leaveIfManaged(request: ClusterRequest, namespace: Item, patience: number) {
  const { cluster, thread, key, settings } = request;
  const remembered = unpack((await thread.find(`managed:${key}`))?.data ?? '', Deployers) ?? [];
  const waiting = { known: remembered, patience, signal: settings.signal };
  const { managers, unaccounted, known } = await waitUntilUnmanaged(cluster, namespace, waiting);
  if (managers.length) {
    const why = t`${listOf(managers, (item) => fullName(item), 3)} still manages it. A scheduled scan takes it up once that has let go.`;
    return leave(request, namespace, why, 'managed', pack(Deployers.parse(known.slice(0, MOST_REMEMBERED))));
  }
  if (!unaccounted.length) return undefined;
  const why = t`Argo CD or Flux deployed ${listOf(unaccounted, (item) => fullName(item), 3)}, and nothing in this cluster accounts for that. Either it runs in another cluster, or its Application or Flux object has gone. Once you know that it no longer manages the namespace, comment ${command(requestWords(targetOf(namespace)))}`;
  return leave(request, namespace, why, 'unaccounted');
}

/** Says so once for each `topic`. The next scan looks again. */
async function leave(
  request: ClusterRequest,
  namespace: Item,
  why: Text,
  topic = 'left',
  data?: string,
): Promise<PreviewOutcome> {
  const { thread, key, policy } = request;
  const reason = leftAlone(request, namespace, why);
  const note = { kind: 'reply', key: `${topic}:${key}` } as const;
  const isNews = !(await thread.find(note.key));
  await thread.post(markdown(paragraph(reason), policy.printing), note, data);
  return { kind: 'left', reason, isNews };
}
