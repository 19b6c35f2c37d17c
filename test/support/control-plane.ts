import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { adminClient } from './admin.ts';
import { binaries } from './binaries.ts';
import { certificateAuthority } from './certificates.ts';
import { atExit, daemon, exec, freePort, until } from './processes.ts';
import { grantUnstick } from './rbac.ts';

/**
 * A real etcd, kube-apiserver and kube-controller-manager on loopback. The controller manager, the test and unstick
 * each have their own identity, so that no exemption or RBAC test passes by accident.
 */
export async function startControlPlane({
  old = false,
  apiServerFlags = [],
  controllerFlags = [],
  etcdFlags = [],
} = {}) {
  const bin = await binaries('kubernetes');
  const serverBin = old ? await binaries('oldKubernetes') : bin;
  const dir = mkdtempSync(join(tmpdir(), 'unstick-'));
  const removeDir = atExit('rm -rf "$1" || { sleep 1; rm -rf "$1"; }', dir);
  const write = (name, content) => {
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  };
  const authority = await certificateAuthority();
  const tls = { ca: authority.ca, ...(await authority.issue('CN=localhost')) };
  const [ca, cert, key] = [write('ca.pem', tls.ca), write('server.pem', tls.cert), write('server.key', tls.key)];
  const [etcdUrl, peerUrl, server] = [await loopbackUrl(), await loopbackUrl(), await loopbackUrl()];

  /** Writes a kubeconfig for a user, or with `cluster` for another way to the same server, and returns its path. */
  let kubeconfigs = 0;
  const kubeconfigFor = (user, cluster = {}) =>
    write(
      `${++kubeconfigs}.kubeconfig`,
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'Config',
        'current-context': 'staging',
        contexts: [{ name: 'staging', context: { cluster: 'staging', user: 'user' } }],
        clusters: [{ name: 'staging', cluster: { server, 'certificate-authority-data': btoa(tls.ca), ...cluster } }],
        users: [{ name: 'user', user }],
      }),
    );
  const certificateUser = async (subject, overrides) => {
    const issued = await authority.issue(subject, overrides);
    return { 'client-certificate-data': btoa(issued.cert), 'client-key-data': btoa(issued.key) };
  };
  const admin = adminClient(server, { ca: tls.ca, ...(await authority.issue('CN=tester, O=system:masters')) });
  const adminKubeconfig = kubeconfigFor(await certificateUser('CN=tester, O=system:masters'));
  const controllerKubeconfig = kubeconfigFor(await certificateUser('CN=controllers, O=system:masters'));

  const running = {};
  const start = (directory, name, flags) => {
    running[name] = daemon(join(directory, name), flags, join(dir, `${name}.log`));
  };
  async function startApiServer(flags = apiServerFlags, health = '/readyz') {
    start(serverBin, 'kube-apiserver', [
      ...[`--etcd-servers=${etcdUrl}`, `--etcd-cafile=${ca}`, `--etcd-certfile=${cert}`, `--etcd-keyfile=${key}`],
      ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`, `--client-ca-file=${ca}`, `--cert-dir=${dir}`],
      ...['--bind-address=127.0.0.1', '--advertise-address=127.0.0.1', `--secure-port=${new URL(server).port}`],
      ...['--endpoint-reconciler-type=none', '--authorization-mode=RBAC', '--service-cluster-ip-range=127.77.0.0/16'],
      ...[`--service-account-key-file=${key}`, `--service-account-signing-key-file=${key}`],
      ...['--service-account-issuer=https://localhost', '--disable-admission-plugins=ServiceAccount'],
      '--allow-privileged',
      ...(old ? ['--insecure-port=0'] : []),
      ...flags,
    ]);
    const { child } = running['kube-apiserver'];
    await until(async () => child.exitCode !== null || (await admin.send('GET', health)));
    if (child.exitCode !== null) throw new Error(readFileSync(join(dir, 'kube-apiserver.log'), 'utf8').slice(-2000));
  }
  function startControllers() {
    start(serverBin, 'kube-controller-manager', [
      ...[`--kubeconfig=${controllerKubeconfig}`, '--leader-elect=false', '--secure-port=0', `--root-ca-file=${ca}`],
      `--service-account-private-key-file=${key}`,
      ...(old ? ['--port=0'] : []),
      ...controllerFlags,
    ]);
  }

  start(bin, 'etcd', [
    ...[`--data-dir=${join(dir, 'etcd')}`, `--listen-client-urls=${etcdUrl}`, `--advertise-client-urls=${etcdUrl}`],
    ...[`--cert-file=${cert}`, `--key-file=${key}`, `--trusted-ca-file=${ca}`, '--client-cert-auth'],
    ...[`--listen-peer-urls=${peerUrl}`, `--initial-advertise-peer-urls=${peerUrl}`],
    ...[`--initial-cluster=default=${peerUrl}`, `--peer-cert-file=${cert}`, `--peer-key-file=${key}`],
    ...etcdFlags,
  ]);
  await startApiServer();
  startControllers();
  const user = await grantUnstick(admin);
  await until(() => admin.send('GET', '/api/v1/namespaces/default/serviceaccounts/default'));

  const etcdEnv = { ETCDCTL_ENDPOINTS: etcdUrl, ETCDCTL_CACERT: ca, ETCDCTL_CERT: cert, ETCDCTL_KEY: key };
  const etcdctl = (args, input) => exec(join(bin, 'etcdctl'), args, { env: etcdEnv, input });
  return {
    dir,
    bin,
    server,
    tls,
    authority,
    admin,
    adminKubeconfig,
    /** unstick's own identity, and the path of its kubeconfig. */
    user,
    kubeconfig: kubeconfigFor(user),
    kubeconfigFor,
    certificateUser,
    etcd: { endpoints: [etcdUrl], ...tls },
    etcdEnv,
    etcdctl,
    async etcdKeys() {
      const { code, stdout, stderr } = await etcdctl(['get', '--prefix', '--keys-only', '/']);
      if (code) throw new Error(stderr);
      return stdout.split('\n').filter(Boolean);
    },
    kubectl: (args, input) =>
      exec(join(bin, 'kubectl'), args, { env: { KUBECONFIG: adminKubeconfig, KUBECACHEDIR: dir }, input }),
    /** A server that cannot read a stored value never gets ready: wait for `/livez` then. */
    async restartApiServer(flags, health) {
      await running['kube-apiserver'].stop();
      await startApiServer(flags, health);
    },
    stopControllers: () => running['kube-controller-manager'].stop(),
    startControllers,
    async stop() {
      await admin.close();
      await Promise.all(Object.values(running).map((server) => server.stop()));
      await removeDir();
    },
  };
}

const loopbackUrl = async () => `https://127.0.0.1:${await freePort()}`;
