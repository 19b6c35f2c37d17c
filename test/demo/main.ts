import '../support/loopback-only.ts';
import { t } from '../../src/text/text.ts';
import { scenes } from './scenes.ts';
import { announce, say, startStage } from './stage.ts';

// Whatever ends this process, the servers end with it: see `atExit`.
try {
  say(t`Starting etcd, kube-apiserver, kube-controller-manager, a stand-in for GitHub, and unstick.`);
  const stage = await startStage();
  try {
    for (const [title, scene] of Object.entries(scenes)) {
      announce(title);
      await scene(stage);
    }
  } finally {
    await stage.stop();
  }
  announce('Every deletion is finished');
  say(t`To plan against your own cluster, which changes nothing: ${'node dist/unstick.js plan ns NAME'}`);
} catch (error) {
  console.error(`\nThe demo failed: ${error.message}`);
  process.exitCode = 1;
}
