import { execFileSync, spawnSync } from 'node:child_process';
import { binaries, useRenderers } from '../support/binaries.ts';

// Argo CD's controller listens on every address, so the suite runs in a network namespace that has only loopback.
// Arguments are passed on to vitest.

/** A new namespace's loopback is down. Small images lack `ip`, and Perl can make the same call (SIOCSIFFLAGS). */
const LOOPBACK_UP = `
  if command -v ip >/dev/null; then ip link set lo up
  else perl -e 'socket(S, 2, 2, 0) && ioctl(S, 0x8914, my $up = pack("a16 s x22", "lo", 1)) or die "$!\\n"'
  fi`;

const namespaceFlags = process.getuid?.() === 0 ? ['-n'] : ['-r', '-n'];
const isolated = (command, options) =>
  spawnSync('unshare', [...namespaceFlags, 'sh', '-ec', `${LOOPBACK_UP}\nexec "$@"`, 'sh', ...command], options);

const trial = isolated(['true'], { encoding: 'utf8' });
if (trial.status !== 0) {
  console.error(
    `These tests need a network namespace, and "unshare ${namespaceFlags.join(' ')}" could not set one up: ` +
      `${trial.error?.message ?? trial.stderr.trim()}\n` +
      'They take Linux, unshare, either ip or perl, and either root with CAP_SYS_ADMIN or unprivileged user namespaces.',
  );
  process.exit(1);
}

// Nothing can be fetched from inside.
await binaries('kubernetes');
await binaries('argo');
await useRenderers();
execFileSync(process.execPath, ['scripts/build.js'], { stdio: 'inherit' });

const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/operators/vitest.config.ts'];
process.exit(isolated([process.execPath, ...vitest, ...process.argv.slice(2)], { stdio: 'inherit' }).status ?? 1);
