import { randomBytes, randomUUID } from 'node:crypto';
import { defaultRules } from '../../src/config/rules.ts';
import { decideFollowUp } from '../../src/engine/approval/follow-up.ts';
import { ticketFor } from '../../src/engine/approval/steps.ts';
import { run } from '../../src/engine/run/run.ts';
import { openCluster } from '../../src/kube/api/open.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { propose } from '../../src/targets/propose.ts';
import { flatten } from '../../src/text/text.ts';

const newId = () => randomBytes(4).toString('hex');

export const approvalOf = (plan, consent = [], rest = {}) => ({
  id: randomUUID(),
  ticket: ticketFor(newId(), plan),
  consent,
  skip: [],
  requestedBy: ['alice'],
  approvedBy: ['bob'],
  source: 'test',
  ...rest,
});

/** unstick's engine under its shipped RBAC. Every call opens the cluster anew, as every delivery does. */
export function engine(plane, { kubeconfig = plane.kubeconfig, etcd, ...rules } = {}) {
  async function using(work) {
    const access = { kubeconfig: { kind: 'caller', path: kubeconfig }, etcd };
    const cluster = await openCluster(access, { ...defaultRules, stuckAfter: 0, ...rules });
    return work(cluster).finally(cluster.close);
  }
  const plan = (words) => using((cluster) => propose(cluster, parseComment(`/unstick ${words}`).targets));
  const execute = (approval, options) => using((cluster) => run(cluster, approval, { timeout: 240_000, ...options }));
  return {
    using,
    plan,
    run: execute,
    /** Plans and runs once. */
    async apply(words, consent, options) {
      const planned = await plan(words);
      return { plan: planned, ...(await execute(approvalOf(planned, consent), options)) };
    },
    /** Goes through follow-up plans as `--yes` does, and returns the last result. */
    async finish(words, consent) {
      const approvals = [approvalOf(await plan(words), consent)];
      for (;;) {
        const result = await execute(approvals.at(-1));
        const next = decideFollowUp(result, { by: '--yes', id: newId(), earlier: approvals });
        if (next.kind === 'stop') return { ...result, plans: approvals.length };
        approvals.push({ ...next.terms, id: randomUUID() });
      }
    },
  };
}

const isText = (value) =>
  Array.isArray(value) && value.every((span) => typeof span === 'string' || span?.code !== undefined || span?.request);

/** Any part of a plan or result as plain words. */
export function said(value) {
  if (isText(value)) return flatten(value);
  return value && typeof value === 'object' ? Object.values(value).map(said).join('\n') : String(value ?? '');
}

/** Each step as `[flags] summary`, without the nudges. */
export const stepsOf = (plan) =>
  plan.steps
    .map(({ needs, summary }) => `${needs.length ? `[${needs}] ` : ''}${flatten(summary)}`)
    .filter((line) => !line.endsWith('annotation'));

/** The same without the repairs, which come before any removal and depend on the controller's other deletions. */
export const removalsOf = (plan) => stepsOf(plan).filter((line) => !/^\[[\w,]*repair/.test(line));

export const kindsOf = (plan) => plan.causes.map(({ kind }) => kind);

/** Run options that stop a run once it has done what it can and begins to wait for the cluster. */
export function untilItWaits() {
  const stopper = new AbortController();
  const onProgress = ({ activity }) => /^waiting for (?!run )/.test(flatten(activity)) && stopper.abort();
  return { signal: stopper.signal, onProgress };
}
