import { groups, uniqueBy } from '../../../collections.ts';
import { leadKey } from '../../../controllers/waits/errors.ts';
import { type Complaint, isMoot, type Lead } from '../../../controllers/waits/types.ts';
import { type Item, type Ref, typeName } from '../../../kube/objects.ts';
import type { Advice } from '../../../syntax/stored-text.ts';
import { duration, list, quote, sh, type Text, t, words } from '../../../text/text.ts';
import { logOf, waitOf } from '../../graph/queries.ts';
import { agree, askFor, distinct, forKubectl, fullName, named } from '../../phrases.ts';
import type { Facts } from '../finding.ts';

// What held objects report, what their controller logs, and what of that the cluster confirms, in words.

const SHOWN = 3;

/** `sentences` are added to the cause, each after a space. */
export function explainLeads(facts: Facts, finalizer: string, items: Item[]) {
  const { graph } = facts;
  const logs = items.flatMap((item) => logOf(graph, item, finalizer) ?? []);
  const all = [...items.flatMap((item) => waitOf(graph, item, finalizer).leads), ...logs.flatMap((log) => log.leads)];
  const isGuess = (lead: Lead) => lead.kind === 'missing' && lead.by === 'spec';
  const leads = uniqueBy(
    all.toSorted((a, b) => +isGuess(a) - +isGuess(b)),
    leadKey,
  ).slice(0, SHOWN);
  const mentions = distinct(logs.flatMap((log) => log.mentions));
  const [awaited] = logs.flatMap((log) => (log.tone === 'waits' ? log.mentions : []));
  const [log] = logs;
  const lines = uniqueBy(
    logs.flatMap((one) => one.lines),
    String,
  ).slice(0, SHOWN);
  const unquoted = log && !lines.length && logs.some(({ tone }) => tone && tone !== 'chatter');
  const cures = (some: Lead[]) => some.flatMap((lead) => cureFor(facts, lead) ?? []);

  return {
    sentences: [
      ...leads.flatMap((lead) => t` ${sayLead(facts, lead)}`),
      ...(mentions.length ? t` Its controller's log names ${list(mentions.map(withState))}.` : []),
    ],
    evidence: [
      ...lines.map((line) => t`Its controller's log says: ${line}`),
      ...(unquoted
        ? [t`The log of ${fullName(log.workload)} has more on this, which ${'unstick plan'} shows in a terminal.`]
        : []),
      ...(log && !log.isRead ? [t`The log of ${fullName(log.workload)} could not be read.`] : []),
    ],
    advice: cures(leads.filter((lead) => !isGuess(lead)))[0] ?? (awaited && dealWith(awaited)),
    /** Advice that rests on a spec alone. */
    guess: cures(leads)[0],
    isMoot: leads.some(isMoot),
    tone: logs.find(({ tone }) => tone && tone !== 'chatter')?.tone,
  };
}

const withState = (item: Item): Text => t`${fullName(item)}${item.deletedAt === undefined ? [] : t` (being deleted)`}`;

const rightOf = ({ type, part }: Lead & { kind: 'right' }) => typeName(type) + part;

function sayLead(facts: Facts, lead: Lead): Text {
  switch (lead.kind) {
    case 'marker':
      return t`The finalizer is there on behalf of ${lead.name}, and nothing has that name any more.`;
    case 'switch':
      return t`Its ${lead.place === 'spec' ? t`field ${`spec.${lead.key}`}` : t`${words(lead.place)} ${lead.key}`} tells the controller to hold off.`;
    case 'unwatched':
      return t`${fullName(lead.workload)} is set to watch only ${lead.namespaces}${lead.isMatched ? t`, and may have stopped watching this namespace when it began to terminate` : []}.`;
    case 'right':
      return t`${fullName(lead.account)} was refused the right to ${lead.verb} ${rightOf(lead)}${lead.namespace ? t` in ${lead.namespace}` : []}, and no role gives it that.`;
    case 'missing': {
      const lost = canCreate(facts, lead.ref)
        ? []
        : t` It cannot be created again, since its namespace is terminating or gone.`;
      return lead.by === 'spec'
        ? t`Its spec refers to ${fullName(lead.ref)}, which does not exist, and which the cleanup may need.${lost}`
        : t`Its controller could not find ${fullName(lead.ref)}, which still does not exist.${lost}`;
    }
  }
}

/** Nothing can be put back into a terminating namespace. */
function canCreate({ namespaces }: Facts, { namespace }: Ref): boolean {
  const home = namespaces.get(namespace ?? '');
  return !namespace || (!!home && home.deletedAt === undefined);
}

export const createAgain = (facts: Facts, ref: Ref): Advice | undefined =>
  canCreate(facts, ref)
    ? { text: t`Create ${fullName(ref)} again, so that the cleanup runs.`, commands: [] }
    : undefined;

function cureFor(facts: Facts, lead: Lead): Advice | undefined {
  if (lead.kind === 'marker' || isMoot(lead)) return undefined;
  if (lead.kind === 'missing') return createAgain(facts, lead.ref);
  if (lead.kind === 'switch') return switchOff(lead);
  if (lead.kind === 'unwatched') {
    const text = t`Have ${fullName(lead.workload)} watch all namespaces until the cleanup has run.`;
    return { text, commands: [`kubectl edit ${forKubectl(lead.workload)}`] };
  }
  return giveRight(lead.account, t`${lead.verb} ${rightOf(lead)}`, lead.role);
}

function switchOff({ place, key, object }: Lead & { kind: 'switch' }): Advice {
  const commands = {
    annotation: `kubectl annotate ${forKubectl(object)} ${quote(`${key}-`)}`,
    label: `kubectl label ${forKubectl(object)} ${quote(`${key}-`)}`,
    spec: `kubectl patch ${forKubectl(object)} --type=merge -p ${quote(JSON.stringify({ spec: { [key]: false } }))}`,
  };
  return {
    text: t`If the deletion is meant, take that off, and the cleanup runs. Somebody set it on purpose, so unstick never does.`,
    commands: [commands[place]],
  };
}

/** Anyone can write an error or choose a name, so the command opens the role and grants nothing by itself. */
export const giveRight = (account: Ref, right: Text, role?: Ref): Advice => ({
  text: t`If ${fullName(account)} is meant to have the right to ${right}, add that to ${role ? fullName(role) : t`a role of its own`}, or to the chart that makes it. The cleanup then runs.`,
  commands: role
    ? [`kubectl edit ${forKubectl(role)}`]
    : [sh`kubectl auth can-i --list --as=${`system:serviceaccount:${account.namespace}:${account.name}`}`],
});

export function dealWith(item: Item): Advice {
  const text =
    item.deletedAt === undefined
      ? t`Point ${fullName(item)} at something else, or delete it if it is no longer wanted: ${askFor(item)}`
      : t`See first what holds ${fullName(item)}: ${askFor(item)}`;
  return { text, commands: [] };
}

const predates = ({ at = Infinity }: Complaint, { deletedAt = 0 }: Item) => at < deletedAt - 1000;

/** Whether one of these objects reports an error that is neither older than its deletion nor disproved. */
export const complainsNow = ({ complaints }: Facts, items: Item[]): boolean =>
  items.some((item) => complaints.get(item.uid)?.some((one) => !predates(one, item) && !one.exists && !one.isAllowed));

/** Each distinct error that some objects report, with its age and what the cluster now says of it. */
export function complaintsOf({ complaints, now }: Facts, items: Item[]): Text[] {
  const said = items.flatMap((item) => (complaints.get(item.uid) ?? []).map((complaint) => ({ item, complaint })));
  return groups(said, ({ complaint }) => complaint.message).map((same) => {
    const by = same.map(({ item }) => item);
    const { item, complaint } = same[0];
    const { message, at = now, exists, isAllowed } = complaint;
    const age = [
      ...(now - at >= 60_000 ? [t`${duration(now - at)} old`] : []),
      ...(predates(complaint, item) ? [t`from before the deletion began`] : []),
    ];
    const over = exists ? t`${fullName(exists)} exists` : isAllowed && t`that is allowed`;
    return t`${items.length === 1 ? t`It` : named(by)} ${agree(by, 'reports', 'report')}${age.length ? t` (${list(age)})` : []}: ${message}${over ? t` But ${over} now, so this may be out of date.` : []}`;
  });
}
