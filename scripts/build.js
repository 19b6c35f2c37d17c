import { build } from 'esbuild';

await build({
  entryPoints: { unstick: 'src/hosts/terminal.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // etcd3 loads its .proto files from its own directory.
  external: ['etcd3'],
  banner: { js: "import{createRequire as __cr}from'node:module';const require=__cr(import.meta.url);" },
  logLevel: 'warning',
});
