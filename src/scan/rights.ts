import type { V1ClusterRole, V1ResourceAttributes } from '@kubernetes/client-node';
import { flatMapAsync, unique } from '../collections.ts';
import { HOME_NAMESPACE } from '../config/rules.ts';
import { isUnsticks } from '../controllers/rbac.ts';
import { limitingPatterns } from '../engine/inspect/namespace-limit.ts';
import { qualified } from '../engine/phrases.ts';
import type { Kube } from '../kube/api/client.ts';
import { whoAmI } from '../kube/api/cluster.ts';
import { addedGroups } from '../kube/api/discovery.ts';
import { ClusterRoles, Policies, Secrets } from '../kube/builtins.ts';
import { listAs } from '../kube/reader/listing.ts';
import { isSwept, type Reader } from '../kube/reader/reader.ts';
import { itemsOrThrow, seenIn } from '../kube/reading.ts';
import { grantCommand, type Rights } from '../syntax/rights.ts';
import { dig } from '../text/json.ts';
import { list, type Text, t } from '../text/text.ts';
import type { Check } from './types.ts';

type Access = V1ResourceAttributes;

const everything = (...verbs: string[]): Access[] => verbs.map((verb) => ({ verb, group: '*', resource: '*' }));
const toRead = everything('list', 'watch');
const toChange = everything('get', 'patch', 'update', 'delete');
const toRecord: Access[] = [
  { verb: 'create', group: '', resource: 'namespaces' },
  { verb: 'create', group: '', resource: 'secrets', namespace: HOME_NAMESPACE },
  { verb: 'create', group: '', resource: 'configmaps', namespace: HOME_NAMESPACE },
  { verb: 'create', group: 'coordination.k8s.io', resource: 'leases', namespace: HOME_NAMESPACE },
];
/** A WebSocket opens with a GET, so these run commands in containers. */
const toConnect: Access[] = [
  { verb: 'get', group: '', resource: 'pods', subresource: 'exec' },
  { verb: 'get', group: '', resource: 'nodes', subresource: 'proxy' },
];

async function may(kube: Kube, resourceAttributes: Access): Promise<boolean> {
  const body = { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } };
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  return !!dig(await kube.send({ method: 'POST', path, body }), 'status', 'allowed');
}

const lacking = (kube: Kube, wanted: Access[]): Promise<Access[]> =>
  flatMapAsync(wanted, async (access) => ((await may(kube, access)) ? [] : [access]));

const toGrant = (rights: Rights): Text => t`${grantCommand(rights)}, or with the chart, ${'helm upgrade'}`;

function verdict(missing: Access[], rights: Rights, otherwise: Text): Check {
  if (!missing.length) return { ok: true, text: otherwise };
  const groups = missing.flatMap(({ group, resource }) => (group && group !== '*' && resource === '*' ? group : []));
  const verbs = missing.map(({ verb, resource }) => `${verb} ${resource}`);
  const what =
    groups.length === missing.length
      ? t`Its role has to name each API group, and lacks ${list(unique(groups), 10)}.`
      : t`Permissions are missing: ${list(unique(verbs), 10)}.`;
  return {
    ok: false,
    text: t`${what} To grant ${groups.length === 1 && missing.length === 1 ? t`it` : t`them`}: ${toGrant(rights)}.`,
  };
}

/** Which level of rights the credentials have, whether it is whole, and what undoes it. */
export async function checkRights(reader: Reader, readOnly: boolean): Promise<Check[]> {
  const { kube } = reader.cluster;
  const [unread, unchanged, unconnected, namespaces, listsPods, listsSecrets, patchesPods] = await Promise.all([
    lacking(kube, toRead),
    lacking(kube, toChange),
    lacking(kube, toConnect),
    reader.once(limitingPatterns),
    may(kube, { verb: 'list', resource: 'pods' }),
    may(kube, { verb: 'list', resource: 'secrets' }),
    may(kube, { verb: 'patch', resource: 'pods' }),
  ]);
  const rights: Rights = { readOnly, noSecrets: false, namespaces: [] };
  const connects = unconnected.length < toConnect.length;
  const oldRole = await checkOldRole(reader, connects && !patchesPods);

  if (namespaces) return [...(await checkLimited(reader, namespaces)), ...oldRole];
  if (listsPods && !listsSecrets && !patchesPods) return [await checkWithoutSecrets(reader, readOnly), ...oldRole];
  if (patchesPods && unchanged.length && !connects) {
    const text = t`It may change every namespace, though not every type. If these rights come from ${'--namespaces'}, their admission policy is gone or does not hold for this user. Apply them again, as in ${grantCommand({ ...rights, readOnly: false, namespaces: ['shop-pr-*'] })}.`;
    return [{ ok: false, text }, ...oldRole];
  }
  const missing = [...unread, ...(readOnly ? [] : [...unchanged, ...(await lacking(kube, toRecord))])];
  const more = patchesPods ? t` They allow changes too.` : t` It changes nothing, and reads every Secret.`;
  const has = readOnly ? t`to plan.${connects && !patchesPods ? [] : more}` : t`to plan and to run.`;
  return [verdict(missing, rights, t`It has the permissions ${has}`), ...oldRole];
}

/** Earlier releases gave the read-only role `get` on everything. An administrator's own credentials find it too. */
async function checkOldRole(reader: Reader, isOwn: boolean): Promise<Check[]> {
  const grants = ({ rules }: V1ClusterRole, verb: string) =>
    rules?.some(({ resources, verbs }) => resources?.includes('*') && verbs.includes(verb));
  const old = seenIn(await reader.whole<V1ClusterRole>(ClusterRoles)).filter(
    ({ item, body }) => isUnsticks(item) && grants(body, 'get') && !grants(body, 'patch'),
  );
  if (!old.length && !isOwn) return [];
  const what = old.length
    ? t`The ClusterRole ${list(old.map(({ item }) => item.name))} is the old read-only role, which is not read-only`
    : t`These rights are not read-only`;
  const fix = toGrant({ readOnly: true, noSecrets: false, namespaces: [] });
  return [
    {
      ok: false,
      text: t`${what}: ${'get'} on ${'pods/exec'} or ${'nodes/proxy'} runs commands in any container. To replace it: ${fix}.`,
    },
  ];
}

async function checkWithoutSecrets({ cluster, discovery }: Reader, readOnly: boolean): Promise<Check> {
  const types = discovery.types.filter(isSwept);
  const core = types.filter(({ group, resource }) => !group && resource !== Secrets.resource);
  const groups = unique([...types.flatMap(({ group }) => group || []), ...addedGroups(discovery)]);
  const missing = await lacking(cluster.kube, [
    ...core.map(({ resource }) => ({ verb: 'list', resource })),
    ...groups.map((group) => ({ verb: 'list', group, resource: '*' })),
  ]);
  if (!readOnly && !missing.length) {
    const text = t`It may read no Secret and change nothing, so it cannot run plans. If that is meant, give ${'--read-only'}, or set ${'readOnly: true'}.`;
    return { ok: false, text };
  }
  const has = t`It has the permissions to plan. It changes nothing and reads no Secret, so plans are provisional.`;
  return verdict(missing, { readOnly: true, noSecrets: true, namespaces: [] }, has);
}

async function checkLimited(reader: Reader, namespaces: string[]): Promise<Check[]> {
  const { cluster, discovery } = reader;
  const rights = { readOnly: false, noSecrets: false, namespaces };
  const groups = addedGroups(discovery, 'without extension servers');
  const unguarded = [Policies.group, ...addedGroups(discovery).filter((group) => !groups.includes(group))];
  const excess = await flatMapAsync(unguarded, async (group) =>
    (await may(cluster.kube, { verb: 'patch', group, resource: '*' })) ? [group] : [],
  );
  if (excess.length) {
    const text = t`An admission policy limits it to ${list(namespaces, 10)}, but it may also change ${list(excess)}, where that policy does not hold. To keep the limit: ${toGrant(rights)}. To lift it: ${'kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding unstick'}.`;
    return [{ ok: false, text }];
  }
  const wanted = [...toRead, ...toRecord, ...groups.map((group) => ({ verb: 'patch', group, resource: '*' }))];
  const has = t`It has the permissions to plan, and to run in ${list(namespaces, 10)}. The cluster refuses it any other change.`;
  return [verdict(await lacking(cluster.kube, wanted), rights, has), ...(await checkStoredTokens(reader))];
}

/** Admission is not asked about reads, and the limit does not hold for another account. Only metadata is read. */
async function checkStoredTokens({ cluster }: Reader): Promise<Check[]> {
  const options = { fieldSelector: 'type=kubernetes.io/service-account-token' };
  const own = await whoAmI(cluster);
  const tokens = await listAs(cluster, Secrets, options, ({ metadata: { name, namespace, annotations } }) => ({
    name,
    namespace,
    user: `system:serviceaccount:${namespace}:${annotations?.['kubernetes.io/service-account.name']}`,
  }));
  const others = itemsOrThrow(tokens).filter(({ user }) => user !== own);
  if (!others.length) return [];
  const text = t`Whoever has unstick's credentials can read the token in ${list(others.map(qualified), 10)}, and act as that account, outside the limit. Delete each such Secret that is not needed, and use ${'kubectl create token'} instead.`;
  return [{ ok: false, text }];
}
