import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

// Builds on installation. All but the last line is for `npm install --global GIT_URL`, where npm passes --global on to
// the inner install that should fetch the build tools. That fetches nothing, and links npm's temporary clone into the
// place where the package is about to be unpacked.
if (process.env.npm_config_global === 'true' && !existsSync('node_modules')) {
  // This is the inner install. npm runs the script again after it.
  if (process.env._PACOTE_NO_PREPARE_) process.exit();
  const place = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), 'unstick');
  if (basename(process.cwd()).startsWith('git-clone') && existsSync(place) && realpathSync(place) === process.cwd()) {
    unlinkSync(place);
    mkdirSync(place);
  }
  execSync('npm ci --global=false --prefix . --include=dev --ignore-scripts', { stdio: 'inherit' });
}
await import('./build.js');
