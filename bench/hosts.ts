import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { startAws } from '../test/support/aws.ts';
import { deployLambda, runAction, startServer } from '../test/support/hosts.ts';

const configFor = (repo, kubeconfig) =>
  JSON.stringify({ clusters: { staging: { kubeconfig, repositories: [repo.fullName], stuckAfter: '0s' } } });

const succeeded = ({ code, stderr }) => assert.equal(code, 0, stderr);

/** Each host's `handle` resolves once a delivery is dealt with. Lambda and the Action start cold for each. */
export const hosts = {
  async server(github, repo, kubeconfig) {
    const server = await startServer({ ...github.env, UNSTICK_CONFIG: configFor(repo, { file: kubeconfig }) });
    const handled = () => server.logs().filter(({ msg }) => msg === 'Handled').length;
    async function handle(delivery) {
      const before = handled();
      await github.deliver(delivery, server.url);
      while (handled() === before) await sleep(5);
    }
    return { handle, stop: server.stop, pid: server.pid };
  },

  async Lambda(github, repo, kubeconfig) {
    const aws = await startAws({
      'unstick/webhook-secret': github.env.WEBHOOK_SECRET,
      'unstick/private-key': github.env.PRIVATE_KEY,
      'unstick/config': configFor(repo, { awsSecret: 'unstick/staging' }),
      'unstick/staging': readFileSync(kubeconfig, 'utf8'),
    });
    const { receiver, worker } = deployLambda(aws, github.env);
    async function handle(delivery) {
      succeeded(await receiver(delivery));
      succeeded(await worker(aws.invocations.pop().event));
    }
    return { handle, stop: aws.stop };
  },

  Action(github, repo, kubeconfig) {
    const secrets = { STAGING_KUBECONFIG: readFileSync(kubeconfig, 'utf8'), UNSTICK_SIGNING_KEY: 'k'.repeat(32) };
    const settings = { github, repo, secrets, extraConfig: '    stuckAfter: 0s\n' };
    return { handle: (delivery) => runAction(delivery, settings).ended.then(succeeded), stop() {} };
  },
};
