import { z } from 'zod';
import { kindsInCluster, leftoverKinds } from '../../commands/leftovers.ts';
import { AdviceJson, ClusterJson, heading, IncidentLinkJson, time, UnreadableRecordsJson } from './common.ts';

const EntryJson = z.object({
  id: z.string().describe('As --tick takes it.'),
  kind: z.enum(leftoverKinds),
  identifier: z.string().describe("An object's name, a disk's handle, or whatever names a thing at its provider."),
  state: z
    .enum(['unused', 'shared', 'unknown', 'outside'])
    .describe('shared: something may need it. unknown: it could not be read. outside: only a person can check it.'),
  size: z.string().optional().describe('Of a volume or disk, as a Kubernetes quantity.'),
  handle: z.string().optional().describe('What the storage system calls a volume, disk or snapshot.'),
  since: time('When it was left behind.'),
  ageSeconds: z.int(),
  run: z.string().describe('The id of the plan whose run left it.'),
  incident: IncidentLinkJson.optional(),
  ...AdviceJson.shape,
  note: z.string().optional().describe("What today's check has to add."),
});

export const LeftoversJson = z.object({
  ...heading('leftovers'),
  cluster: ClusterJson,
  at: time("The cluster's time at the check."),
  leftovers: z.array(EntryJson).describe('Oldest first.'),
  unreadable: UnreadableRecordsJson,
  clear: z
    .array(z.object({ kind: z.enum(kindsInCluster), count: z.int(), command: z.string() }))
    .describe('For each kind with unused objects, the command that deletes them all. --since does not narrow it.'),
});
