import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { lock } from 'proper-lockfile';

/** Each set is one conda-forge environment. Its variable names a directory that already holds the programs. */
export const sets = {
  kubernetes: {
    variable: 'UNSTICK_TEST_BIN',
    packages: ['kubernetes-server=1.34.3', 'kubernetes-client=1.34.3', 'etcd=3.4.16'],
    programs: ['etcd', 'etcdctl', 'kube-apiserver', 'kube-controller-manager', 'kubectl'],
  },
  oldKubernetes: {
    variable: 'UNSTICK_TEST_OLD_BIN',
    packages: ['kubernetes-server=1.17.5', 'kubernetes-client=1.17.5'],
    programs: ['kube-apiserver', 'kube-controller-manager'],
  },
  helm3: { variable: 'UNSTICK_TEST_HELM3_BIN', packages: ['kubernetes-helm=3.19.0'], programs: ['helm'] },
  helm4: { variable: 'UNSTICK_TEST_HELM4_BIN', packages: ['kubernetes-helm=4.2.0'], programs: ['helm'] },
  kustomize: { variable: 'UNSTICK_TEST_KUSTOMIZE_BIN', packages: ['kustomize=5.8.1'], programs: ['kustomize'] },
  argo: {
    variable: 'UNSTICK_TEST_ARGO_BIN',
    packages: ['argocd-cli=3.4.3', 'redis-server'],
    programs: ['argocd', 'redis-server'],
  },
  node20: { variable: 'UNSTICK_TEST_NODE20_BIN', packages: ['nodejs=20.20.2'], programs: ['node'] },
  node24: { variable: 'UNSTICK_TEST_NODE24_BIN', packages: ['nodejs=24.16.0'], programs: ['node'] },
  actionlint: {
    variable: 'UNSTICK_TEST_ACTIONLINT_BIN',
    packages: ['actionlint=1.7.12', 'shellcheck'],
    programs: ['actionlint', 'shellcheck'],
  },
  aws: {
    variable: 'UNSTICK_TEST_AWS_BIN',
    packages: ['moto=5.1.22', 'cfn-lint=1.47.1', 'python=3.12', 'flask', 'flask-cors'],
    programs: ['moto_server', 'python'],
  },
};

/** The directory that holds a set's programs, installed on first use. */
export async function binaries(name) {
  const { variable, packages, programs } = sets[name];
  const named = process.env[variable];
  if (named) {
    const missing = programs.filter((program) => !existsSync(join(named, program)));
    if (missing.length) throw new Error(`${variable} is ${named}, which lacks ${missing.join(', ')}.`);
    return named;
  }
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'unstick');
  const prefix = join(cache, packages[0].replace('=', '-'));
  const installed = join(prefix, '.installed');
  if (existsSync(installed)) return join(prefix, 'bin');

  const installer = ['micromamba', 'mamba', 'conda'].find((tool) => spawnSync(tool, ['--version']).status === 0);
  if (!installer) {
    throw new Error(
      `This needs ${programs.join(', ')}. Install micromamba, mamba or conda and they are fetched from conda-forge, ` +
        `or set ${variable} to a directory that holds them.`,
    );
  }
  mkdirSync(cache, { recursive: true });
  // Test files run in separate processes, and two installers must not write one directory.
  const unlock = await lock(cache, { retries: { retries: 1200, factor: 1, minTimeout: 500 } });
  try {
    if (!existsSync(installed)) {
      console.error(`Installing ${packages.join(' ')} with ${installer}`);
      rmSync(prefix, { recursive: true, force: true });
      const channel = ['--override-channels', '-c', 'conda-forge'];
      await promisify(execFile)(installer, ['create', '-q', '-y', '-p', prefix, ...channel, ...packages]);
      writeFileSync(installed, '');
    }
  } finally {
    await unlock();
  }
  return join(prefix, 'bin');
}

/** Puts the programs that a check renders with on the path of this process and its children. */
export async function useRenderers() {
  process.env.PATH = [await binaries('kustomize'), await binaries('helm3'), process.env.PATH].join(':');
}
