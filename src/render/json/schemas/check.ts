import { z } from 'zod';
import { CauseJson, ClusterJson, heading, ObjectJson, sentences, TodoJson } from './common.ts';
import { EffectsJson } from './plan.ts';

const RemovalJson = z.object({
  object: ObjectJson,
  by: ObjectJson.optional().describe('Its deployer, if that is in the cluster.'),
  fate: z.enum(['pruned', 'kept', 'unknown']).describe('One that is unknown counts among the effects.'),
  why: z.string().optional().describe('Why it is kept, or may be.'),
});

export const CheckJson = z.object({
  ...heading('check'),
  cluster: ClusterJson,
  clear: z.boolean().describe('It is proven that nothing will hang, leak or lose data. The exit code is then 0.'),
  title: z.string().describe('The worst of it, in one sentence.'),
  removals: z.array(RemovalJson).describe('The live objects that are no longer rendered, or are replaced.'),
  effects: EffectsJson,
  hangs: z.array(CauseJson).describe('What will hold up the deletions.'),
  leaks: z.array(TodoJson).describe('What stays behind.'),
  warnings: sentences('What is protected, or could not be read.'),
  undetermined: sentences('What has changed and could not be rendered.'),
});
