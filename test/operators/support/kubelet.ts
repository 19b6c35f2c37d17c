import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { manifest } from '../../support/manifests.ts';
import { daemon } from '../../support/processes.ts';

const RESTART_AFTER = 2000;

/**
 * Stands in for a kubelet, with processes in place of containers. If the `command` of a pod's first container is a
 * program in `bin`, that runs with the pod's arguments, variables and ServiceAccount until the pod goes, and is
 * restarted if it exits. Any other pod is simply Ready, or Succeeded if it is a Job's.
 */
export function startKubelet(plane, bin) {
  const { admin } = plane;
  /** By the pod's UID. */
  const processes = new Map();
  const logOf = (program) => join(plane.dir, `pod-${program}.log`);

  /** The token is bound to the pod, so it is void once the pod or its account has gone. */
  async function kubeconfigOf({ metadata: { name, namespace, uid }, spec }) {
    const account = manifest('v1', 'ServiceAccount', { namespace, name: spec.serviceAccountName ?? 'default' });
    // These control planes do not fill in a pod's account, and a token is bound only to a pod that names it.
    const request = {
      spec: { boundObjectRef: spec.serviceAccountName && { apiVersion: 'v1', kind: 'Pod', name, uid } },
    };
    const { status } = await admin.send('POST', `${await admin.path(account)}/token`, request);
    return plane.kubeconfigFor({ token: status.token });
  }

  /** Starts the pod's program if that is due, and says whether it runs. */
  async function keepRunning(pod) {
    const [{ name, command = [], args = [], env = [] }] = pod.spec.containers;
    const [program, ...flags] = [...command, ...args];
    if (!program || !existsSync(join(bin, program))) return true;
    const last = processes.get(pod.metadata.uid);
    if (last && last.child.exitCode === null && last.child.signalCode === null) return true;
    if (last && Date.now() < last.startedAt + RESTART_AFTER) return false;
    await last?.stop();
    const home = mkdtempSync(join(plane.dir, 'pod-'));
    const variables = {
      ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
      ...{ HOME: home, TMPDIR: home, KUBECONFIG: await kubeconfigOf(pod) },
    };
    const started = daemon(join(bin, program), flags, logOf(name), variables);
    processes.set(pod.metadata.uid, { ...started, startedAt: Date.now() });
    return true;
  }

  async function tend(pod) {
    const isJob = pod.spec.restartPolicy !== 'Always';
    const phase = isJob ? 'Succeeded' : 'Running';
    const ready = !isJob && (await keepRunning(pod)) ? 'True' : 'False';
    const wasReady = pod.status.conditions?.find(({ type }) => type === 'Ready')?.status;
    if (pod.status.phase === phase && wasReady === ready) return;
    await admin.patch(pod, { status: { phase, conditions: [{ type: 'Ready', status: ready }] } }, '/status');
  }

  async function stopAllBut(pods) {
    for (const [uid, running] of processes) {
      if (pods.some(({ metadata }) => metadata.uid === uid)) continue;
      await running.stop();
      processes.delete(uid);
    }
  }

  let isStopped = false;
  let lastError;
  const note = (error) => {
    lastError = error;
  };
  async function pass() {
    const pods = (await admin.list('v1', 'Pod')).filter(({ metadata }) => !metadata.deletionTimestamp);
    await stopAllBut(pods);
    // A pod or its account can go at any moment. The next pass sees that.
    await Promise.all(pods.map((pod) => tend(pod).catch(note)));
  }
  const loop = (async () => {
    while (!isStopped)
      await pass()
        .catch(note)
        .then(() => sleep(250));
  })();

  return {
    /** How many pods have a program. */
    running: () => processes.size,
    logOf: (container) => readFileSync(logOf(container), 'utf8'),
    /** For the message of a test that fails: the end of some containers' logs, and the kubelet's own last error. */
    logs: (...containers) =>
      [
        ...containers
          .map(logOf)
          .filter(existsSync)
          .map((log) => `${log}\n${readFileSync(log, 'utf8').slice(-2000)}`),
        `kubelet: ${lastError ?? 'no errors'}`,
      ].join('\n'),
    async stop() {
      isStopped = true;
      await loop;
      await stopAllBut([]);
    },
  };
}
