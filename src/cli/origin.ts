import { spawnSync } from 'node:child_process';

/** What a program prints, or nothing if it is missing or fails. */
export function outputOf(program: string, ...args: string[]): string {
  const { status, stdout } = spawnSync(program, args, { encoding: 'utf8', timeout: 15_000 });
  return status === 0 ? stdout.trim() : '';
}

/** The repository that this checkout was cloned from, as `OWNER/NAME`. */
export function origin(): { host: string; name: string } | undefined {
  const url = outputOf('git', 'remote', 'get-url', 'origin');
  const [, host, name] =
    /^(?:\w+:\/\/)?(?:[^@/]+@)?([\w.-]+)(?::\d+\/|[:/])([\w-]+\/[\w.-]+?)(?:\.git)?\/?$/.exec(url) ?? [];
  // People with several accounts give GitHub aliases such as github.com-work.
  return host && name
    ? { host: /^((ssh|www)\.)?github(\.com)?(-\w+)?$/i.test(host) ? 'github.com' : host, name }
    : undefined;
}
