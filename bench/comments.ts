import assert from 'node:assert/strict';
import { offered } from '../test/support/conversation.ts';
import { startGitHub } from '../test/support/github/index.ts';
import { configMap, crd, namespace, uniqueName } from '../test/support/manifests.ts';
import { many } from './cluster.ts';
import { hosts } from './hosts.ts';
import { contest, seconds, timed } from './measure.ts';
import { operate, operated } from './teardown.ts';

const HOSTS = Object.keys(hosts);

const byHost = (job, times, remark = '') => [
  job,
  times.map((time, at) => `${HOSTS[at]}: ${seconds(time)}`).join(', '),
  remark,
  '',
];

/** A host, and a repository. `ask` times one delivery, until the host has handled it. */
export async function startApp(host, route, files = {}) {
  const github = await startGitHub();
  const policy = { '.github/unstick.yml': JSON.stringify({ clusters: { staging: { paths: ['cluster/**'] } } }) };
  const repo = github.repository('acme/platform', { files: { ...files, ...policy } });
  const { handle, stop, pid } = await hosts[host](github, repo, route.kubeconfig);
  async function ask(action) {
    const [delivery] = await github.withheld(action);
    return timed(() => handle(delivery));
  }
  /** Comments in a thread, and checks the reply. */
  async function say(login, pull, body, expected) {
    const took = await ask(() => repo.comment(login, pull, body));
    assert.match(
      repo
        .replies(pull)
        .map((reply) => reply.body)
        .join(),
      expected,
    );
    return took;
  }
  /** Asks for a plan, and has it approved. */
  async function carryOut(words) {
    const pull = repo.openPull('alice');
    const planned = await say('alice', pull, `/unstick ${words}`, /unstick approve/);
    const command = offered(repo.replies(pull).find(({ body }) => /^\/unstick approve/m.test(body)).body);
    const ran = await say('bob', pull, command, /verified/);
    return { planned, ran, report: repo.replies(pull).at(-1).body };
  }
  return { repo, ask, say, carryOut, pid, stop: () => Promise.all([stop(), github.stop()]) };
}

async function webhook(lab, route) {
  const name = await lab.stuck(1000);
  const apps = await Promise.all(HOSTS.map((host) => startApp(host, route)));
  const pairs = {
    'Plan 1,000 held objects': [`ns ${name}`, /unstick approve/, `plan ns ${name} --stuck-after 0s`],
    Scan: ['scan', new RegExp(name), 'scan --stuck-after 0s'],
    'List leftovers': ['leftovers', /leftover/, 'leftovers'],
  };
  const rows = [];
  for (const [job, [words, expected, line]] of Object.entries(pairs)) {
    const comment = (app) => () => app.say('alice', app.repo.openPull('alice'), `/unstick ${words}`, expected);
    const [terminal, ...times] = await contest(3, () => route.time(`unstick ${line}`), ...apps.map(comment));
    rows.push(byHost(`${job}, by comment`, times, `the terminal: ${seconds(terminal)}`));
  }
  await Promise.all([...apps.map((app) => app.stop()), route.shell(`unstick apply ns ${name} --stuck-after 0s --yes`)]);
  return rows;
}

/** A pull request removes a namespace and its objects. They are then deleted and restored by comment. */
async function lifecycle({ plane }, route, count, host) {
  const name = uniqueName('bench');
  const objects = Array.from({ length: count }, (_, index) => configMap(name, `c${index}`));
  await plane.admin.create(namespace(name));
  await many(count, (index) => plane.admin.create(objects[index]));
  const path = 'cluster/all.yaml';
  const text = [namespace(name), ...objects].map((object) => JSON.stringify(object)).join('\n---\n');
  const app = await startApp(host, route, { [path]: text });
  const [check] = await contest(3, () => app.ask(() => app.repo.openPull('alice', { [path]: null })));
  assert.match(JSON.stringify(app.repo.state.checkRuns), new RegExp(name));
  const { report } = await app.carryOut(`ns ${name}`);
  const { planned, ran } = await app.carryOut(/unstick (restore \w{8})/.exec(report)[1]);
  await Promise.all([app.stop(), route.shell(`unstick apply ns ${name} --delete --yes`)]);
  return { check, restore: planned + ran };
}

async function tearDown({ plane }, route, count, host) {
  const [state, app] = await Promise.all([operated(plane, count), startApp(host, route)]);
  const [{ planned, ran }] = await Promise.all([app.carryOut(`ns ${state.name}`), operate(plane, state)]);
  await Promise.all([app.stop(), plane.admin.delete(crd(state.group))]);
  return { teardown: planned + ran };
}

/** Makes the job that measures something on every host, small and large. `titles` name what it gives. */
const onEachHost = (measure, titles) => async (lab, route) => {
  const rows = [];
  for (const count of [3, 1000]) {
    const results = [];
    for (const host of HOSTS) results.push(await measure(lab, route, count, host));
    for (const [key, title] of Object.entries(titles)) {
      const times = results.map((result) => result[key]);
      rows.push(byHost(title.replace('N', count.toLocaleString('en-US')), times));
    }
  }
  return rows;
};

export const comments = {
  webhook,
  lifecycle: onEachHost(lifecycle, {
    check: 'Check a pull request that removes N objects',
    restore: 'Restore N objects by comment, plan and approval',
  }),
  approval: onEachHost(tearDown, { teardown: 'Tear down an operator and N of its objects, plan and approval' }),
};
