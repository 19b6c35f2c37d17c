import { execFileSync } from 'node:child_process';
import { binaries, useRenderers } from './binaries.ts';
import { fetchDescription } from './github/description.ts';

export async function setup() {
  await binaries('kubernetes');
  await useRenderers();
  fetchDescription();
  execFileSync(process.execPath, ['scripts/build.js'], { stdio: 'inherit' });
}
