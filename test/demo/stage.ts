import { paragraph } from '../../src/render/document.ts';
import { plainText } from '../../src/render/plain-text.ts';
import { t, words } from '../../src/text/text.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { startGitHub } from '../support/github/index.ts';
import { startServer } from '../support/hosts.ts';
import { atExit, until } from '../support/processes.ts';
import { readable } from './readable.ts';

const options = {
  colour: process.stdout.isTTY && !process.env.NO_COLOR,
  width: Math.min(process.stdout.columns || 110, 110) - 4,
};

export const say = (text) => console.log(`\n${plainText(paragraph(text), options).trimEnd()}`);

export const announce = (title) => say([{ strong: words(`━━ ${title}`) }]);

function quote(speaker, text) {
  say([{ strong: words(speaker) }]);
  console.log(text.trimEnd().replace(/^/gm, '  │ '));
}

export function showCommand(line, { stdout, stderr }) {
  quote(`$ ${line}`, stdout + stderr);
}

/** A real control plane, the GitHub stand-in, and the built server between them. */
export async function startStage() {
  const [plane, github] = await Promise.all([startControlPlane(), startGitHub()]);
  const repo = github.repository('acme/platform');
  const { ETCDCTL_CACERT: ca, ETCDCTL_CERT: cert, ETCDCTL_KEY: key } = plane.etcdEnv;
  const staging = {
    kubeconfig: { file: plane.kubeconfig },
    repositories: [repo.fullName],
    stuckAfter: '0s',
    allow: ['delete', 'force', 'etcd'],
    previews: [{ repository: repo.fullName, namespace: 'shop-pr-{number}' }],
    autoApprove: [{ namespaces: ['shop-pr-*'], allow: ['delete'] }],
    etcd: { endpoints: plane.etcd.endpoints, ca: { file: ca }, cert: { file: cert }, key: { file: key } },
  };
  const server = await startServer({ ...github.env, UNSTICK_CONFIG: JSON.stringify({ clusters: { staging } }) });
  const killServer = atExit('kill -9 "$1"', String(server.pid));
  github.deliverTo(server.url);

  /** Posts a comment, and prints unstick's answer once it is one that `final` matches. */
  async function exchange(login, thread, body, final) {
    const before = repo.replies(thread).length;
    quote(login, body);
    await repo.comment(login, thread, body);
    const answers = () => repo.replies(thread).slice(before);
    try {
      return await until(() => answers().find((reply) => final.test(reply.body))?.body, 45_000);
    } catch {
      throw new Error(
        `unstick did not answer as expected. Its log:\n${server
          .logs()
          .map((line) => JSON.stringify(line))
          .join('\n')}`,
      );
    } finally {
      for (const reply of answers()) quote('unstick', plainText(readable(reply.body), options));
    }
  }

  return {
    plane,
    repo,
    /** alice merges a pull request, and nobody types anything. */
    async merge(pull) {
      say(t`alice merges pull request ${[{ issue: pull }]}.`);
      repo.merge(pull, 'alice');
      const { body } = await until(() => repo.replies(pull)[0], 90_000);
      quote('unstick', plainText(readable(body), options));
    },
    /** alice asks, and bob types the widest approval that the plan offers. Resolves to the incident. */
    async play(target, { staysOpen = false } = {}) {
      const thread = repo.openPull('alice');
      const plan = await exchange('alice', thread, `/unstick ${target}`, /^\/unstick approve/m);
      const incident = repo.issue(Number(/incident #(\d+)/i.exec(plan)[1]));
      await exchange('bob', thread, plan.match(/^\/unstick approve.*/gm).at(-1), /^### Done/m);
      await until(() => (staysOpen ? incident.body.includes('- [ ]') : incident.state === 'closed'), 10_000);
      const state = staysOpen ? t`stays open until its checklist is ticked` : t`is closed`;
      say(t`Incident ${[{ issue: incident.number }]} ${state}.`);
      return incident;
    },
    /** Undoes the deletion that an incident tells of. */
    async undo(incident) {
      const [, id] = /approved plan `(\w{8})`/.exec(incident.body);
      const plan = await exchange('alice', incident.number, `/unstick restore ${id}`, /^\/unstick approve/m);
      await exchange('bob', incident.number, plan.match(/^\/unstick approve.*/gm).at(-1), /^### Done/m);
      await until(() => incident.body.includes('to undo this deletion'), 10_000);
      say(t`Incident ${[{ issue: incident.number }]} has a note of the restore.`);
    },
    async stop() {
      await killServer();
      await Promise.all([github.stop(), plane.stop()]);
    },
  };
}
