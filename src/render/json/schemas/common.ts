import { z } from 'zod';
import { VERDICTS } from '../../../controllers/types.ts';
import { causeKinds, targetStates } from '../../../engine/plan/types.ts';
import { unreadReasons } from '../../../kube/reading.ts';
import { Consent } from '../../../syntax/consent.ts';

// What `-o json` prints. `npm run schemas` publishes it, and docs/commands.md says which changes need a new version.

export const heading = <Kind extends string>(...kinds: [Kind, ...Kind[]]) => ({
  version: z.literal(1).describe('The version of this format.'),
  kind: z.enum(kinds).describe('Which document this is.'),
});

export const sentences = (description: string) => z.array(z.string()).describe(description);

export const time = (description: string) => z.string().meta({ description, format: 'date-time' });

export const needs = (description: string) => z.array(Consent).describe(description);

export const ClusterJson = z
  .object({
    name: z.string().describe("The context's name, or the name in unstick's configuration."),
    uid: z.string().nullable().describe('The UID of kube-system, or null if the credentials may not read it.'),
    version: z.string().optional().describe('The version of Kubernetes.'),
  })
  .meta({ id: 'cluster' });

export const ObjectJson = z
  .object({ kind: z.string(), name: z.string(), namespace: z.string().optional() })
  .meta({ id: 'object' });

export const objects = (description: string) => z.array(ObjectJson).describe(description);

const AskedJson = z
  .object({
    kind: z.enum(['object', 'release', 'restore', 'backup']),
    type: z.string().optional().describe('Of an object: plural, or plural.group.'),
    name: z.string(),
    namespace: z.string().optional(),
    uid: z.string().optional().describe('Of an object that still exists.'),
    noHooks: z.boolean().optional().describe('Of a release, as are the next three: the flag of that name.'),
    keepHistory: z.boolean().optional(),
    unlock: z.boolean().optional(),
    tillerNamespace: z.string().optional(),
  })
  .meta({ id: 'target' });

export const TargetJson = z
  .object({
    target: AskedJson,
    words: z.string().describe('Its identity across plans, runs and incidents, such as "ns payments".'),
    title: z.string(),
    state: z.enum(targetStates),
    since: time('When its deletion was asked for.').optional(),
    unverified: z.array(z.string()).describe('The types that could not be read. With any, "gone" is not proven.'),
    orphans: z.array(AskedJson).optional().describe('Up to 20 dependents that are all that is left of it.'),
  })
  .meta({ id: 'targetStatus' });

export const AdviceJson = z.object({ text: z.string(), commands: sentences('Shell lines, already quoted.') });

export const VerdictJson = z.enum(VERDICTS).meta({ id: 'verdict', description: 'Whether a controller is there.' });

export const CauseJson = z.object({
  kind: z.enum(causeKinds),
  key: z.string().describe('Its identity across plans and clusters, such as "finalizer example.com/drain".'),
  summary: z.string(),
  evidence: z.array(z.string()),
  finalizer: z.string().optional().describe('Of a cause of kind finalizer, as are the next two.'),
  verdict: VerdictJson.optional(),
  workloads: objects('The workloads that are taken for the controller.').optional(),
  advice: AdviceJson.optional().describe("A fix that is the user's to make, and better than any step."),
});

export const TodoJson = AdviceJson.extend({
  key: z.string().describe('Its identity across plans.'),
  followUp: z.boolean().describe('Somebody has to act. Otherwise it is for information.'),
  urgency: z.enum(['high', 'low']).optional().describe('high: it blocks others now. low: it only wants tidying.'),
}).meta({ id: 'leftover' });

export const UnreadJson = z
  .object({
    type: z.string().describe('plural.group, or a whole group/version.'),
    reason: z.enum(unreadReasons),
    namespace: z.string().optional().describe('Where it was forbidden, unless that was across the cluster.'),
  })
  .meta({ id: 'unread' });

export const UnreadableRecordsJson = z
  .array(z.object({ name: z.string().describe('Of its ConfigMap in unstick-system.'), reason: z.string() }))
  .describe('The run records that could not be parsed. With any, the list may be incomplete.');

export const IncidentLinkJson = z.object({ number: z.int(), url: z.string() }).describe('The issue on GitHub.');

export const fleetOf = <Answer extends z.ZodType>(kind: string, answer: Answer) =>
  z.object({
    ...heading(kind),
    clusters: z.array(answer).describe('The answer of each cluster that gave one.'),
    unreachable: z.array(z.object({ name: z.string(), reason: z.string() })).describe('Nothing is known about these.'),
    duplicates: z.array(z.object({ name: z.string(), sameAs: z.string() })).describe('Second names for one cluster.'),
  });

export const comment = z.string().optional().describe('The GitHub comment that asks for the same targets.');

export const ErrorJson = z.object({
  ...heading('error'),
  reason: z
    .enum(['usage', 'unreadable', 'failure', 'bug'])
    .describe(
      'usage: the command is wrong. unreadable: a read failed. bug: a fault of unstick. failure: anything else.',
    ),
  error: z.string(),
  comment,
});
