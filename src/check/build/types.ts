import type { Inventoried } from '../../controllers/gitops/deployers.ts';
import type { Manifest } from '../../kube/objects.ts';
import type { Text } from '../../text/text.ts';
import type { File, Files, Tree } from '../files/tree.ts';
import type { Program } from './programs.ts';
import type { RemoteChart } from './remote.ts';

/**
 * All that rendering a deployer can reach, on one side of a change. In a _trial_ nothing is fetched, run or parsed and every
 * such answer is empty, so a render only shows what it reads. It must get to its end even so.
 */
export interface Side {
  /** The flags that tell Helm about the cluster. */
  capabilities: string[];
  /** This repository. */
  files: Files;
  /** A Git repository. Without a `url` it is an artifact that cannot be fetched. `path` is where the deployer looks. */
  repository(source: { url?: string; revision?: string; path?: string }): Promise<Files>;
  chart(chart: RemoteChart): Promise<Files>;
  file(url: string): Promise<File>;
  /** The objects of a kind in a namespace, or the one that has this name. */
  objects(wanted: Omit<Inventoried, 'name'> & { name?: string }): Promise<Manifest[]>;
  /** A ConfigMap's or a Secret's. Undefined if there is none. */
  data(wanted: Inventoried): Promise<Record<string, string> | undefined>;
  run(program: Program, args: string[], input: Tree): Promise<string>;
  parse(content: File | string, name?: string | Text): Manifest[];
  /** Ends a render, but not a trial. The reason reads on from a colon. */
  refuse(reason: Text): undefined;
  /** The same, for something that may read any file of the repository. */
  refuseUnbounded(reason: Text): undefined;
}

/** What a deployer would apply. */
export interface Output {
  objects: Manifest[];
  /** For the objects that name none. */
  namespace?: string;
  /** Of a Helm release. If this changes, Flux uninstalls the release before it installs the new one. */
  identity?: string;
}
