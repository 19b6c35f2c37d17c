import { named } from '../../../engine/phrases.ts';
import type { Diagnose } from '../../../engine/plan/finding.ts';
import type { Scope } from '../../../engine/scope.ts';
import { plainRelease, targetOf } from '../../../syntax/target.ts';
import { requestWords } from '../../../syntax/words.ts';
import { request, t } from '../../../text/text.ts';
import type { NamespaceRelease } from '../release.ts';
import { describeRevision } from './report.ts';

/** Beyond this, a later look searches for the release's marks. */
const MOST_OBJECTS = 100;

const hasReleases = (scope: Scope): scope is Scope & { releases: NamespaceRelease[] } => 'releases' in scope;

/** Deleting a namespace removes its releases' records, but runs no hooks and leaves what they have elsewhere. */
export const namespaceReleases: Diagnose = ({ scopes }) =>
  scopes.filter(hasReleases).flatMap(({ index, target, releases }) =>
    releases.map(({ name, latest, outside }) => {
      const elsewhere = latest && latest.item.namespace !== target.name ? [latest.item] : [];
      const left = [...outside, ...elsewhere];
      const command = request(requestWords({ ...plainRelease(name, target.name), noHooks: elsewhere.length > 0 }));
      const text = t`Helm release ${name} leaves ${named(left)} outside the namespace. To clean up: ${command}`;
      const details = left.length > MOST_OBJECTS ? undefined : { objects: left.map(targetOf) };
      return {
        targets: [index],
        releases: [
          t`${name}: ${latest ? describeRevision(latest) : t`no record of it is here`}${outside.length ? t`; outside the namespace it has ${named(outside)}` : []}`,
        ],
        leftovers: left.length
          ? [{ key: `release ${target.name}/${name}`, text, commands: [], followUp: true, details }]
          : [],
      };
    }),
  );
