import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { backupYaml } from '../../src/backup/print.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { propose } from '../../src/targets/propose.ts';
import { approvalOf, engine, said } from './engine.ts';
import { startFaultProxy } from './fault-proxy.ts';
import { helmRelease, hookJob, plain } from './helm.ts';
import { configMap, kettle, manifest, webhook } from './manifests.ts';
import { until } from './processes.ts';
import { createAll, expectGone, expectRestored, expectUntouched, guard } from './scenario.ts';
import { kettleNamespace, terminate } from './states.ts';

const runner = `node_modules/.cache/unstick/runner-${process.env.VITEST_POOL_ID}.mjs`;

/** Bundled, since each of many short-lived processes would otherwise compile the engine. */
export const buildRunner = () =>
  build({
    entryPoints: ['test/support/runner.ts'],
    outfile: runner,
    bundle: true,
    platform: 'node',
    format: 'esm',
    external: ['etcd3', '@grpc/grpc-js'],
    banner: { js: "import{createRequire as __cr}from'node:module';const require=__cr(import.meta.url);" },
  });

/** Starts an approval's run in a process of its own. `ended` gives its result, or nothing if it was killed. */
export function startRun(options, approval) {
  const child = spawn(process.execPath, [runner], { stdio: ['pipe', 'pipe', 'inherit'] });
  child.stdin.end(JSON.stringify({ options, approval }));
  const ended = Promise.all([text(child.stdout), once(child, 'exit')]).then(([output]) =>
    output ? JSON.parse(output) : undefined,
  );
  return {
    child,
    ended,
    kill() {
      child.kill('SIGKILL');
      return ended;
    },
  };
}

/** Stands in for the 15 seconds that a dead run's lock and heartbeat take to expire. */
export async function expire({ admin }, planId) {
  const home = { namespace: 'unstick-system' };
  const past = '2000-01-01T00:00:00.000000Z';
  const record = await admin.get(configMap(home.namespace, `run-${planId}`));
  if (record) await admin.patch(record, { metadata: { annotations: { 'unstick/alive': past } } });
  const lease = await admin.get(manifest('coordination.k8s.io/v1', 'Lease', { ...home, name: 'unstick' }));
  if (!lease?.spec.holderIdentity?.startsWith(planId)) return;
  const { resourceVersion } = lease.metadata;
  await admin
    .patch(lease, { metadata: { resourceVersion }, spec: { renewTime: past } })
    .catch((error) => expect(error.status).toBe(409));
}

/** One plan over a namespace with finalizers, a dead webhook and an undecodable value, and a Helm release with a hook. */
export async function compound(plane, kubelet) {
  const [state, release] = await Promise.all([kettleNamespace(plane), helmRelease(plane, 4)]);
  const { name, group, two, bystander } = state;
  await release.install([plain('app'), hookJob('drain', 'pre-delete', 'succeed', { policy: 'hook-succeeded' })]);
  const [broken] = await createAll(plane, kettle(group, name, 'broken', []));
  await Promise.all([state.one, two].map((object) => plane.admin.delete(object)));
  const gate = await guard(plane, webhook(name, { namespaces: [name], rule: { apiGroups: [group] } }), two);
  const key = `/registry/${group}/kettles/${name}/broken`;
  await plane.etcdctl(['put', key, 'garbage']);
  await until(() =>
    plane.admin.list(broken.apiVersion, 'Kettle', name).then(
      () => false,
      () => true,
    ),
  );
  await terminate(plane, name);

  const unstick = engine(plane, { etcd: plane.etcd });
  const requests = [`ns ${name}`, release.words].flatMap((words) => parseComment(`/unstick ${words}`).targets);
  const approval = approvalOf(await unstick.using((cluster) => propose(cluster, requests)), ['delete', 'etcd']);
  const anonymous = (path) =>
    path.replaceAll(name, 'NS').replaceAll(release.name, 'RELEASE').replaceAll(approval.ticket.id, 'PLAN');

  /** The end state that every disturbed run has to reach as well. */
  async function expectFinished(result) {
    await expectGone(plane, name, result);
    await expectRestored(plane, gate);
    await expectUntouched(plane, bystander);
    expect(await release.left(['v1 ConfigMap', 'v1 Secret', 'batch/v1 Job'])).toEqual([]);
    expect(kubelet.endedIn(release.name)).toEqual(['drain']);
    expect(said(result.attempt.leftovers)).toContain('The cleanup of Kettle');
    expect(result.attempt.steps.filter(({ status }) => status !== 'done' && status !== 'unneeded')).toEqual([]);

    const yaml = await unstick.using((cluster) => backupYaml(cluster, approval.ticket.id));
    const saved = parseAllDocuments(yaml).map((document) => document.toJS());
    const ofKind = (kind) => saved.filter((object) => object.kind === kind);
    expect(
      ofKind('Kettle')
        .map(({ metadata }) => `${metadata.name} ${metadata.finalizers}`)
        .sort(),
    ).toEqual([`one ${group}/drain`, `two ${group}/drain`]);
    expect(ofKind('Secret').map(({ metadata }) => metadata.labels.status)).toEqual(['deployed']);
    expect(yaml).toContain(btoa('garbage'));
    expect(yaml).not.toContain('unstick/loan');
    await plane.admin.delete(gate);
    await plane.admin.delete(
      manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { name: `kettles.${group}` }),
    );
  }
  return { unstick, approval, anonymous, expectFinished };
}

/** Names each write so that the same one can be found in another run. Heartbeats repeat, so few of them count. */
function namer(anonymous) {
  const counts = new Map();
  return ({ method, path, body }) => {
    const write = `${method} ${anonymous(path)}${body.includes('endedAt') ? ' (outcome)' : ''}`;
    counts.set(write, (counts.get(write) ?? 0) + 1);
    return `${write} #${Math.min(counts.get(write), 3)}`;
  };
}

/** Every write of an undisturbed run. */
export async function writesOfRun(plane, scenario) {
  const { approval, anonymous, expectFinished } = await scenario();
  const proxy = await startFaultProxy(plane);
  await expectFinished(
    await startRun({ kubeconfig: proxy.kubeconfig, etcd: plane.etcd }, approval).ended.finally(proxy.stop),
  );
  return [...new Set(proxy.writes().map(namer(anonymous)))];
}

/**
 * Disturbs a run at one write, approves again, and checks the end state. `before` and `after` kill the process, the
 * latter once the write has landed; `lost` only loses the reply. Says whether the run reached that write.
 */
export async function disturb(plane, scenario, write, how) {
  const { unstick, approval, anonymous, expectFinished, expectSafe } = await scenario();
  const nameOf = namer(anonymous);
  let reached = false;
  const proxy = await startFaultProxy(plane, async (call) => {
    if (reached || !call.isWrite || nameOf(call) !== write) return undefined;
    reached = true;
    if (how !== 'before') return { after: () => how === 'after' && run.kill() };
    await run.kill();
    return 'reset';
  });
  const run = startRun({ kubeconfig: proxy.kubeconfig, etcd: plane.etcd }, approval);
  const first = await run.ended.finally(proxy.stop);
  await expectSafe?.();
  if (!first) await expire(plane, approval.ticket.id);
  await expectFinished(first ?? (await unstick.run({ ...approval, id: 'again' })));
  return reached;
}
