import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, rm, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';
import { writeNotices } from './notices.js';

/** zod's sixty translations are most of its size, and every command would parse them. */
const englishZod = {
  name: 'zod',
  setup({ onLoad }) {
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: "export { default as en } from './en.js'" }));
  },
};

// One self-contained bundle serves the terminal, the server, the Action and Lambda.
await rm('dist', { recursive: true, force: true });
const { metafile } = await build({
  metafile: true,
  entryPoints: {
    unstick: 'src/hosts/terminal.ts',
    action: 'src/hosts/action.ts',
    receiver: 'src/hosts/lambda/receiver.ts',
    worker: 'src/hosts/lambda/worker.ts',
  },
  outdir: 'dist',
  // Two levels down, like the source files that find deploy/ from their own place.
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // Names are kept, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  // For the CommonJS dependencies.
  banner: {
    js: "import{createRequire as __cr}from'node:module';const require=__cr(import.meta.url),__dirname=import.meta.dirname;",
  },
  plugins: [englishZod],
  logLevel: 'warning',
});
// etcd3 reads these from beside its own directory, which is now dist/chunks.
await cp('node_modules/etcd3/proto', 'dist/proto', { recursive: true });
// Lambda gets dist alone.
await writeFile('dist/package.json', '{ "type": "module" }\n');
// For `unstick init` to pin. Without a .git here, Git would answer for some repository further up.
const commit =
  existsSync('.git') && spawnSync('git', ['rev-parse', '--verify', '-q', 'HEAD'], { encoding: 'utf8' }).stdout?.trim();
if (commit) await writeFile('dist/action.json', `${JSON.stringify({ commit })}\n`);
await writeNotices(metafile, 'dist/THIRD-PARTY-NOTICES.txt');
