import { execFileSync } from 'node:child_process';
import { binaries } from './binaries.ts';

export async function setup() {
  await binaries('kubernetes');
  execFileSync(process.execPath, ['scripts/build.js'], { stdio: 'inherit' });
}
