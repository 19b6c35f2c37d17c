import { once } from 'node:events';
import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { binaries } from '../../support/binaries.ts';
import { deployment } from '../../support/manifests.ts';
import { until } from '../../support/processes.ts';
import { createAll } from '../../support/scenario.ts';
import { application, CONTROLLER, controller, definitions, installation, PORTS } from './argo-manifests.ts';
import { startGit } from './git.ts';
import { startKubelet } from './kubelet.ts';

const REFRESH = 'argocd.argoproj.io/refresh';

async function listens(port) {
  const socket = connect(port, '127.0.0.1');
  await once(socket, 'connect');
  return socket.destroy();
}

/** The real Argo CD, as pods of a control plane, with a Git server. Only one can run at a time. */
export async function startArgo(plane) {
  if (Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('Argo CD listens on every address, so it starts only under "npm run test:operators".');
  }
  const { admin } = plane;
  const git = await startGit(join(plane.dir, 'git'));
  const kubelet = startKubelet(plane, await binaries('argo'));
  const orLogs = (what) => (cause) => {
    throw new Error(`${what}\n${kubelet.logs(CONTROLLER, 'argocd-repo-server')}`, { cause });
  };
  const listening = (...ports) => until(() => Promise.all(ports.map(listens))).catch(orLogs('Argo CD did not start'));

  const isReady = (workload) =>
    until(async () => {
      const { spec, status } = await admin.get(workload);
      return (status.readyReplicas ?? 0) === spec.replicas;
    });

  /** Waits until the live Application passes a test, and returns it. */
  async function when(app, test) {
    let live;
    const passes = async () => {
      live = await admin.get(app);
      return test(live);
    };
    await until(passes).catch((cause) => orLogs(`Never true: ${test}\n${JSON.stringify(live?.status)}`)(cause));
    return live;
  }
  /** Waits for the sync, and for its Deployments. Argo CD's own word on health can lag by minutes for a new CRD. */
  async function synced(app) {
    const { status } = await when(
      app,
      ({ operation, status }) =>
        !operation && status.operationState.phase === 'Succeeded' && status.sync.status === 'Synced',
    );
    for (const { name, namespace } of status.resources.filter(({ kind }) => kind === 'Deployment')) {
      await isReady(deployment(namespace, name));
    }
  }
  /** Waits until Argo CD has compared the Application with the cluster afresh. */
  async function refresh(app) {
    await admin.patch(app, { metadata: { annotations: { [REFRESH]: 'normal' } } });
    return when(app, ({ metadata }) => !metadata.annotations?.[REFRESH]);
  }

  /** Creates whatever is missing of Argo CD, and waits until it runs. */
  async function install() {
    for (const object of installation) {
      // A controller that finds no repo server backs off for a while.
      if (object === controller) await listening(PORTS.redis, PORTS.repositories);
      if (!(await admin.get(object))) await admin.create(object);
    }
    await listening(PORTS.controller);
    await isReady(controller);
  }

  /** Commits some objects, and returns an Application for them. `options` are `application`'s. */
  const manifestOf = async (name, objects, options) => application(name, await git.commit(name, objects), options);

  await createAll(plane, definitions);
  await install();
  return {
    git,
    kubelet,
    install,
    when,
    synced,
    refresh,
    manifestOf,
    /** Creates that Application, and returns it once it has synced. */
    async deploy(name, objects, options) {
      const app = await admin.create(await manifestOf(name, objects, options));
      await synced(app);
      return refresh(app);
    },
    async stop() {
      await kubelet.stop();
      await git.stop();
    },
  };
}

/** One Argo CD for a test file, on its `sharedPlane`. The returned object is filled in before the first test. */
export function sharedArgo(plane) {
  const argo = {};
  beforeAll(async () => {
    Object.assign(argo, await startArgo(plane));
  });
  afterAll(() => argo.stop?.());
  return argo;
}
