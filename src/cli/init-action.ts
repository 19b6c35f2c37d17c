import { readFile } from 'node:fs/promises';
import manifest from '../../package.json' with { type: 'json' };
import { digText, tryParse } from '../text/json.ts';
import { origin } from './origin.ts';

/** Which Action the workflow uses, and what is left for a person to do about that. */
export async function actionToUse(): Promise<{ uses: string; advice: string }> {
  // The build notes its commit there. A release notes its repository too, and the commit of its built Action.
  const built = tryParse(await readFile(new URL('../../dist/action.json', import.meta.url), 'utf8').catch(() => ''));
  const [repository, commit] = [digText(built, 'repository'), digText(built, 'commit')];
  const tag = `v${manifest.version}`;
  if (repository && commit) {
    const advice = `A new workflow pins ${repository}@${commit}, the built Action of release ${tag}.`;
    return { uses: `${repository}@${commit} # ${tag}`, advice };
  }
  // Never a name that a stranger could register: the workflow hands that repository the cluster.
  const own = origin();
  const copy = `${own?.host === 'github.com' ? own.name.split('/')[0] : 'YOUR_ORG'}/unstick`;
  const uses = `${copy}@${commit ?? tag}`;
  const advice = `A new workflow uses ${uses}, the source of this command.
   Push your copy of unstick there${commit ? '' : ' with that tag'}, or edit that line.
   If the copy is private, let this repository use it, under its Settings > Actions > General > Access.
   In that copy, run "npm run release:action" and pin the commit that it prints, or every job builds unstick again.`;
  return { uses, advice };
}
