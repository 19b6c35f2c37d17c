import { withBackupSize } from '../../backup/size.ts';
import { inWorkspace } from '../../check/build/programs.ts';
import { changedPaths, withoutLinks } from '../../check/files/tree.ts';
import { requestsFor } from '../../check/forecast.ts';
import { removalsBy } from '../../check/removals.ts';
import type { CheckOptions, Removal } from '../../check/types.ts';
import { groupBy, uniqueBy } from '../../collections.ts';
import { keepingFor } from '../../config/rules.ts';
import { inventoryKey, keyInInventory } from '../../controllers/gitops/deployers.ts';
import type { Person } from '../../engine/approval/types.ts';
import { fullName } from '../../engine/phrases.ts';
import type { Plan } from '../../engine/plan/types.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { type Item, typeName } from '../../kube/objects.ts';
import { createReader, type Reader } from '../../kube/reader/reader.ts';
import { isAbsent, itemsOrThrow } from '../../kube/reading.ts';
import { readInventories } from '../../leftovers/declared.ts';
import { deployersOn, readLiveDeployers } from '../../leftovers/found/deployers.ts';
import { listRecords } from '../../records/records.ts';
import { firstFew } from '../../render/advice.ts';
import { type Document, paragraph, section } from '../../render/document.ts';
import { inComment } from '../../render/markdown.ts';
import { usage } from '../../syntax/table.ts';
import { type Target, targetsIn } from '../../syntax/target.ts';
import { keepDataWords } from '../../syntax/values.ts';
import { asRequest, flag, requestWords, targetWords } from '../../syntax/words.ts';
import { examine, propose } from '../../targets/propose.ts';
import { list, listOf, Problem, t } from '../../text/text.ts';
import { changeOf, readPull } from '../checks/pull.ts';
import { type ClusterRequest, withCluster } from '../cluster.ts';
import { doneElsewhere } from '../done-elsewhere.ts';
import { beforeRecord, hasRoom } from '../incident/body.ts';
import { type IncidentState, incidentIn } from '../incident/state.ts';
import { recentIncidents } from '../incident/store.ts';
import { requestInBody } from '../issue-body.ts';
import { requireUnlocked } from '../locked.ts';
import { authorOf, requireRole, writersOf } from '../people.ts';
import { plansInReach } from '../plans/find.ts';
import type { Draft } from '../plans/publish.ts';
import { type ClusterPolicy, chooseCluster, printing } from '../policy.ts';
import { type Command, type Request, reply } from '../request.ts';
import { runOrPublish } from '../unattended/run-or-publish.ts';

type Planned = Partial<Pick<Draft, 'plan' | 'forecast' | 'remarks' | 'adopt'>> & { isTyped?: boolean };

export const planNamed = (request: Request, asked: Command<'plan'>): Promise<void> =>
  inspectAndPost(request, asked, [], async (opened) => ({ plan: await propose(opened, asked.targets), isTyped: true }));

/** A bare `/unstick`, or the label: the targets are those of the diff, the issue's body or the incident's last plan. */
export async function planInferred(request: Request, command: Command<'infer'>): Promise<void> {
  const { cluster, namespace, keepData } = command;
  const { issue, repository } = request;
  // Whoever wrote the diff or the text chose the target, and so may not approve either.
  const author = authorOf(issue);
  const authors = author ? [author] : [];
  if (issue.pull_request) {
    return inspectAndPost(request, command, authors, (opened, { paths }) =>
      planForPull(request, opened, { namespace, paths }),
    );
  }
  const incident = incidentIn(issue)?.state;
  const flags = [...flag('--cluster', cluster), ...flag('-n', namespace), ...keepDataWords(keepData)];
  const asked = requestInBody(incident ? beforeRecord(issue.body ?? '') : (issue.body ?? ''), flags);
  if (asked) {
    return inspectAndPost(request, asked, await writersOf(repository, issue), async (opened) => ({
      plan: await propose(opened, asked.targets),
      adopt: hasRoom(issue.body ?? ''),
    }));
  }
  if (!incident) {
    throw usage(t`This issue names no target. Comment one, such as ${'/unstick ns payments'}.`);
  }
  // Nobody sees the incident's hidden line and nothing signs it, so it must not choose what someone asks for.
  const last = (await plansInReach(request)).findLast((plan) => plan.incident === issue.number);
  if (!last) throw nameTheTarget(request, incident, cluster);
  const again = { cluster: cluster ?? last.cluster, keepData: keepData ?? last.ticket.targets[0]?.keepData };
  return inspectAndPost(request, again, [...authors, ...last.requesters], async (opened) => ({
    plan: await propose(opened, last.ticket.targets.map(asRequest), { missing: 'skip', earlier: last.ticket.targets }),
    adopt: true,
  }));
}

function nameTheTarget({ policies }: Request, incident: IncidentState, cluster = incident.cluster.name): Problem {
  const { request: command = inComment } = printing(policies, cluster);
  const commands = incident.targets.map((target) => command(requestWords(target)));
  return usage(
    t`This incident has no plan to take a target from. Check the one you mean, and comment it: ${list(commands.length ? commands : ['/unstick TARGET'], 5)}.`,
  );
}

async function inspectAndPost(
  request: Request,
  asked: Pick<Command<'plan'>, 'cluster' | 'keepData'>,
  authors: Person[],
  inspect: (cluster: Cluster, policy: ClusterPolicy) => Promise<Planned>,
): Promise<void> {
  const { thread, repository } = request;
  const chosen = chooseCluster(request.policies, asked.cluster);
  const policy = { ...chosen, rules: keepingFor(chosen.rules, asked.keepData) };
  await requireRole(request, policy, 'requesters');
  requireUnlocked(request.issue);
  const key = `plan:${request.key}`;

  // GitHub is read while the cluster is. Its errors wait until they are asked for below.
  const reading = Promise.all([recentIncidents(repository), thread.comments()]);
  void reading.catch(() => 'asked for below');
  try {
    await withCluster(request, policy, async (opened) => {
      const { cluster } = opened;
      const { plan, isTyped, ...rest } = await inspect(cluster, policy);
      const [incidents] = await reading;
      if (await doneElsewhere(request, thread, ({ note }) => note?.key === key)) return;
      if (!plan?.targets.length) return reply(request, [...nothingFound(cluster, plan), ...(rest.remarks ?? [])]);
      await refuseStaleRequest(opened, targetsIn(plan));
      const requesters = uniqueBy([request.person, ...authors], ({ id }) => id);
      await runOrPublish(opened, { ...rest, plan, thread, key, requesters, incidents }, { isInferred: !isTyped });
    });
  } catch (error) {
    // A late repeat of a request that has its plan must not complain that the target has gone since.
    if (!(await reading)[1].some(({ note }) => note?.key === key)) throw error;
  }
}

function nothingFound({ name }: Cluster, plan?: Plan): Document {
  const reason = plan
    ? t`no such target is on ${name}.`
    : t`this pull request removes no manifest that is sure to be an object on ${name}.`;
  return [t`There is nothing to plan: ${reason}`, ...(plan?.notes ?? [])].flatMap(paragraph);
}

const PROMPT = 60_000;
const STALE = 3_600_000;

/**
 * Anyone with write access can delete a plan and re-run the workflow that posted it. That would give them a new plan
 * in the requester's name, which they could approve alone. So a request is good for an hour, and for one plan.
 */
export async function refuseStaleRequest({ at, repeated, thread, person, cluster }: ClusterRequest, targets: Target[]) {
  const age = Date.now() - Date.parse(at);
  const again = t`If you still mean it, ask again in a new comment.`;
  if (!(age < STALE)) throw new Problem(t`This request is more than an hour old. ${again}`);
  if (age < PROMPT && !(await repeated)) return;
  const words = new Set(targets.map(targetWords));
  const { records, unreadable } = await listRecords(cluster);
  const used = records.find(
    (record) =>
      record.source === thread.url &&
      record.requestedBy.includes(person.login) &&
      Date.parse(record.createdAt) >= Date.parse(at) &&
      record.targets.some((target) => words.has(target)),
  );
  if (used) throw new Problem(t`Since this request, plan ${used.id} for its target was run or withdrawn. ${again}`);
  const unknown = unreadable.find(({ createdAt }) => createdAt >= Date.parse(at));
  if (unknown) throw new Problem(t`A plan may have been run since this request. ${unknown.reason} ${again}`);
}

/** A plan for the objects that a pull request removes and that are still in the cluster. */
async function planForPull({ repository, issue, settings }: Request, cluster: Cluster, options: CheckOptions) {
  const [pull, reader] = await Promise.all([readPull(repository, issue.number), createReader(cluster)]);
  const landed = pull.merged && pull.base.ref === repository.defaultBranch;
  const { removals, doubts, unwanted } = await inWorkspace(settings.env, async (workspace) => {
    const change = await changeOf(repository, pull, workspace);
    const found = await removalsBy(reader, change, options, workspace);
    const unwanted = await unwantedAmong(reader, found.removals);
    if (!landed || !unwanted.length) return { ...found, unwanted };
    // A later commit may have brought an object back.
    const after = withoutLinks(await change.treeAt(repository.defaultBranch));
    if (!changedPaths(change.after, after).length) return { ...found, unwanted };
    const since = await removalsBy(reader, { ...change, after }, options, workspace);
    const still = new Set((await unwantedAmong(reader, since.removals)).map(({ uid }) => uid));
    return { ...found, unwanted: unwanted.filter(({ uid }) => still.has(uid)) };
  });
  const items = removals.map(({ item }) => item);
  const isRemoved = (item: Item) => item.deletedAt !== undefined || unwanted.includes(item);
  const [removed, left] = [items.filter(isRemoved), items.filter((item) => !isRemoved(item))];

  // A forecast is of what the merge deletes, and a merge keeps nothing.
  const deleter = landed ? cluster : { ...cluster, rules: { ...cluster.rules, keepData: undefined } };
  const found = removed.length ? await examine(deleter, requestsFor(removed), { missing: 'skip' }) : undefined;
  const plan = found && (await withBackupSize(cluster, found));
  const why = t`they are kept, moved, made again or may be deployed by something else`;
  const remarks = [
    ...paragraph(left.length ? t`Left out, since ${why}: ${listOf(left, fullName, 10)}.` : []),
    ...section(
      'Undetermined',
      firstFew(
        doubts.map(({ text }) => text),
        3,
        'undetermined',
      ),
    ),
  ];
  return { plan, forecast: !landed, remarks };
}

/** unstick begins no deletion that Git, the object's own marks or another deployer speak against. */
async function unwantedAmong(reader: Reader, removals: Removal[]): Promise<Item[]> {
  const dropped = removals.filter(
    ({ item, fate, isLeft, isWanted }) => item.deletedAt === undefined && !isWanted && (fate.is === 'pruned' || isLeft),
  );
  if (!dropped.length) return [];
  const [live, inventories] = await Promise.all([reader.once(readLiveDeployers), reader.once(readInventories)]);
  const listed = groupBy(itemsOrThrow(inventories), inventoryKey);
  // A deployer that is removed with the object no longer wants it.
  const going = new Set(dropped.map(({ item }) => item.uid));
  return dropped.flatMap(({ item, by }) => {
    const others = (listed.get(keyInInventory(item)) ?? []).filter(
      ({ deployer }) => deployer && deployer.uid !== by?.uid && !going.has(deployer.uid),
    );
    const isOwn = by && deployersOn(item).some(({ type, name }) => type === typeName(by.type) && name === by.name);
    return !others.length && (isOwn || isAbsent(live(item))) ? item : [];
  });
}
