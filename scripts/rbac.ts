import { writeFileSync } from 'node:fs';
import { rbacManifests } from '../src/cli/rbac.ts';

/** The levels of rights that are the same in every cluster, by path. */
export const rbacFiles = {
  'deploy/rbac.yaml': rbacManifests({ readOnly: false, noSecrets: false, namespaces: [] }),
  'deploy/rbac-read-only.yaml': rbacManifests({ readOnly: true, noSecrets: false, namespaces: [] }),
};

if (import.meta.filename === process.argv[1]) {
  for (const [path, content] of Object.entries(rbacFiles)) writeFileSync(path, content);
}
