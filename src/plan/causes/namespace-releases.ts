import { requestWords } from '../../model/target.ts';
import { request, t } from '../../model/text.ts';
import type { Diagnose } from '../finding.ts';
import { named } from '../phrases.ts';
import { describeRevision } from '../release-report.ts';

/** Deleting a namespace removes its releases' records, but runs no hooks and leaves what they have elsewhere. */
export const namespaceReleases: Diagnose = ({ scopes }) =>
  scopes.flatMap(({ index, target, releases }) =>
    releases.map(({ name, latest, outside }) => {
      const elsewhere = latest && latest.item.namespace !== target.name ? [latest.item] : [];
      const left = [...outside, ...elsewhere];
      const flags = { noHooks: elsewhere.length > 0, keepHistory: false, unlock: false };
      const command = request(requestWords({ kind: 'release', name, namespace: target.name, ...flags }));
      const text = t`Helm release ${name} leaves ${named(left)} outside the namespace. To clean up: ${command}`;
      return {
        targets: [index],
        releases: [
          t`${name}: ${latest ? describeRevision(latest) : t`its records are gone`}${outside.length ? t`; outside the namespace it has ${named(outside)}` : []}`,
        ],
        leftovers: left.length ? [{ key: `release ${target.name}/${name}`, text, commands: [], followUp: true }] : [],
      };
    }),
  );
