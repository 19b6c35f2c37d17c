import { pino } from 'pino';
import { stringify } from 'yaml';
import { createBot, loadApp } from '../../src/hosts/bot.ts';
import { triage } from '../../src/hosts/webhook.ts';
import { startGitHub } from './github/index.ts';
import { configMap, namespace, uniqueName } from './manifests.ts';

export const idOf = (plan) => /Plan `([0-9a-f]{8})`/.exec(plan)[1];

/** The last command that a plan offers, which runs every step. */
export const offered = (plan) => plan.match(/^\/unstick approve .*/gm).reduce((a, b) => (b.length > a.length ? b : a));

/** What people see of a body: no hidden state, and no Markdown escapes or backticks. */
export const shown = (body) =>
  body
    .replace(/<!-- unstick .* -->/, '')
    .replace(/[`\\]/g, '')
    .trim();

/**
 * A GitHub of the test's own with one repository and one pull request, and the app in this process.
 * `cluster` adds to the operator's settings of `staging`, and `policy` becomes .github/unstick.yml.
 */
export async function conversation(plane, { onTestFinished }, options = {}) {
  const { cluster, clusters, policy, files, settings, gitHub, ...repository } = options;
  const github = await startGitHub(gitHub);
  onTestFinished(github.stop);
  const policyFile = policy && { '.github/unstick.yml': typeof policy === 'string' ? policy : stringify(policy) };
  const repo = github.repository('acme/platform', { ...repository, files: { ...files, ...policyFile } });
  const logs = [];
  const base = { kubeconfig: { file: plane.kubeconfig }, repositories: [repo.fullName], stuckAfter: '0s' };

  /** Starts the app anew, as after a change to the operator's configuration. Returns its environment. */
  async function deploy(staging = {}, others = clusters ?? {}) {
    const all = Object.entries({ staging, ...others }).map(([name, own]) => [name, { ...base, ...own }]);
    const env = { ...github.env, UNSTICK_CONFIG: stringify({ clusters: Object.fromEntries(all) }) };
    const loaded = await loadApp(env);
    const log = pino({ level: 'debug' }, { write: (line) => logs.push(line) });
    const bot = await createBot(loaded.app, { ...loaded.settings, ...settings }, log);
    github.deliverTo(async (delivery) => {
      const { status, payload } = await triage(delivery, env.WEBHOOK_SECRET);
      return payload ? bot({ ...delivery, payload }) : status;
    });
    return env;
  }
  const env = await deploy(cluster);
  const pull = repo.openPull('alice');

  /** Does something, waits for the app, and returns the text of the comments that it added to a thread. */
  async function answers(action, thread = pull, where = repo) {
    const before = new Set(where.replies(thread));
    await action();
    await github.settled();
    const added = where.replies(thread).filter((comment) => !before.has(comment));
    return added.map(({ body }) => body);
  }
  const errors = () => logs.filter((line) => JSON.parse(line).level >= 40).join('');
  /** Comments, and returns the one reply. */
  async function say(login, body, thread = pull, where = repo) {
    const replies = await answers(() => where.comment(login, thread, body), thread, where);
    if (replies.length !== 1)
      throw new Error(`${replies.length} replies to ${body}:\n${replies.join('\n')}\n${errors()}`);
    return replies[0];
  }
  const incidents = () => repo.state.issues.filter(({ labels }) => labels.includes('unstick:incident'));
  return { github, repo, pull, env, logs, deploy, answers, say, incidents };
}

/** A ConfigMap in a namespace of its own. With finalizers, its deletion has been asked for. */
export async function target({ admin }, finalizers = undefined, name = 'settings') {
  const home = uniqueName();
  await admin.create(namespace(home));
  const created = await admin.create(configMap(home, name, { finalizers }));
  if (finalizers) await admin.delete(created);
  const { resourceVersion } = (await admin.get(created)).metadata;
  return {
    home,
    object: created,
    words: `configmaps ${name} -n ${home}`,
    isGone: async () => !(await admin.get(created)),
    isUntouched: async () => (await admin.get(created))?.metadata.resourceVersion === resourceVersion,
  };
}
