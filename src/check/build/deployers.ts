import { unique } from '../../collections.ts';
import { groupOf, type Manifest } from '../../kube/objects.ts';
import { dig, digest } from '../../text/json.ts';
import { renderApplicationSet } from './application-set.ts';
import { renderApplication } from './argo-cd.ts';
import { renderHelmRelease, renderKustomization } from './flux.ts';
import { mapping } from './manifests.ts';
import type { Output, Side } from './types.ts';

export interface DeployerKind {
  group: string;
  kind: 'Kustomization' | 'HelmRelease' | 'Application' | 'ApplicationSet';
  render(side: Side, deployer: Manifest): Promise<Output>;
  /** The fields of its spec that rendering or the rules of pruning account for. */
  understood: string;
}

export const deployerKinds: DeployerKind[] = [
  {
    group: 'kustomize.toolkit.fluxcd.io',
    kind: 'Kustomization',
    render: renderKustomization,
    understood:
      'sourceRef path targetNamespace namePrefix nameSuffix patches components ignoreMissingComponents postBuild images commonMetadata prune suspend force',
  },
  {
    group: 'helm.toolkit.fluxcd.io',
    kind: 'HelmRelease',
    render: renderHelmRelease,
    understood:
      'chart chartRef values valuesFrom postRenderers releaseName targetNamespace storageNamespace commonMetadata upgrade suspend',
  },
  {
    group: 'argoproj.io',
    kind: 'Application',
    render: renderApplication,
    understood: 'source sources destination project syncPolicy',
  },
  {
    group: 'argoproj.io',
    kind: 'ApplicationSet',
    render: renderApplicationSet,
    understood: 'generators template templatePatch goTemplate goTemplateOptions syncPolicy',
  },
];

export const deployerKindOf = ({ apiVersion = '', kind }: Manifest): DeployerKind | undefined =>
  deployerKinds.find((one) => one.kind === kind && one.group === groupOf(apiVersion));

export const mentionsDeployer = (text: string): boolean =>
  /argoproj\.io\/|(kustomize|helm)\.toolkit\.fluxcd\.io\/v/.test(text);

/** Whether a render can depend on an object. */
export const isInput = (object: Manifest): boolean =>
  !!deployerKindOf(object) ||
  /^source\.\w+\.fluxcd\.io\//.test(object.apiVersion ?? '') ||
  (object.apiVersion === 'v1' && (object.kind === 'ConfigMap' || object.kind === 'Secret'));

/** When and as whom a deployer works, and what it does on other occasions than a new commit. */
const HARMLESS =
  /^((retryI|i)nterval|timeout|wait|healthCheck(Expr)?s|dependsOn|serviceAccountName|decryption|deletionPolicy|install|test|rollback|uninstall|maxHistory|driftDetection|info|revisionHistoryLimit|ignore(Application)?Differences|strategy)$/;

/** The fields in which two versions of an input differ, if that can bear on what is deleted. */
export function differences(before: Manifest | undefined, after: Manifest | undefined): string[] {
  const [old, now] = [before, after].map((one) =>
    mapping(one?.spec ?? { data: [one?.data, one?.stringData, one?.binaryData] }),
  );
  return unique(Object.keys({ ...old, ...now })).filter(
    (key) => !HARMLESS.test(key) && digest(dig(old, key)) !== digest(dig(now, key)),
  );
}
