import { refKey } from '../../../kube/objects.ts';
import type { Consent } from '../../../syntax/consent.ts';
import { listOf, t } from '../../../text/text.ts';
import { borrowApi } from '../../actions/definitions.ts';
import { remove } from '../../actions/delete.ts';
import { forKubectl, named } from '../../phrases.ts';
import { holdsNamespace } from '../../scope.ts';
import type { Diagnose, Finding, Label, Operation } from '../finding.ts';
import { milestone } from '../order/milestones.ts';

/** The namespace controller finishes no namespace while it cannot discover every API. */
export const apiService: Diagnose = ({ apiServices, scopes, namespaces }) => {
  const held = scopes.filter(holdsNamespace);
  const own = new Set(held.map(({ target }) => target.name));
  const others = [...namespaces.values()].filter(({ name, deletedAt }) => deletedAt !== undefined && !own.has(name));

  return (held.length ? apiServices : []).map(({ item, service, dead, message }): Finding => {
    // There is no point in putting it back if its Service goes with the target.
    const losesService = held.some(({ memory }) => memory.services?.includes(service));
    const goes = dead || losesService;
    const label: Label = {
      key: `api ${item.name}`,
      say(subjects) {
        if (dead) return t`delete the dead ${named(subjects)}`;
        return goes
          ? t`delete ${named(subjects)}, which would be left without its Service`
          : t`take away ${named(subjects)} (recreated afterwards)`;
      },
    };
    const risk: Consent = losesService ? 'delete' : 'force';
    const leftover = goes
      ? t`${named([item])} is not recreated. Whatever its server stored is not deleted.`
      : t`${named([item])} is still unavailable, and holds the next namespace too. What its server stores for this one is not deleted.`;
    return {
      targets: held.map(({ index }) => index),
      cause: {
        kind: 'apiservice',
        key: `apiservice ${item.name}`,
        summary: t`${named([item])} ${dead ? t`is dead (Service ${service} does not exist)` : t`is unavailable`}, and no namespace can finish deleting while it is.${
          others.length ? t` It also holds ${listOf(others, ({ name }) => name, 10)}, whose deletion then goes on.` : []
        }`,
        evidence: [t`It reports: ${message}`],
        advice: goes
          ? undefined
          : {
              text: t`Repair the server behind Service ${service}.`,
              commands: [`kubectl describe ${forKubectl(item)}`],
            },
      },
      operations: held.map(
        ({ index }): Operation => ({
          action: goes ? remove(item) : borrowApi(item),
          prepares: true,
          label,
          needs: dead ? [] : [risk],
          targets: [index],
          // It has a new UID each time it is put back.
          byName: !goes,
          argument: service,
          provides: [milestone.readable(index)],
        }),
      ),
      leftovers: [{ key: refKey(item), text: leftover, commands: [], followUp: !goes, urgency: 'high' }],
    };
  });
};
