#!/usr/bin/env node
import manifest from '../../package.json' with { type: 'json' };
import { print, printAs, report } from '../cli/output.ts';
import { terminalHelp } from '../render/help.ts';
import { parseArguments, type TerminalCommand } from '../syntax/terminal.ts';
import { keepMemoryLow } from './memory.ts';

/** Each command loads only what it needs. Resolves to the exit code. */
async function dispatch(command: TerminalCommand): Promise<number> {
  const { env } = process;
  switch (command.kind) {
    case 'help':
      print(terminalHelp(command.topic));
      return 0;
    case 'version':
      console.log(manifest.version);
      return 0;
    case 'init':
      process.stdout.write(await (await import('../cli/init.ts')).init(command, env));
      return 0;
    case 'doctor': {
      const [{ doctor }, { checkApp }] = await Promise.all([
        import('../cli/doctor.ts'),
        import('../github/check-app.ts'),
      ]);
      return doctor(command, env, checkApp);
    }
    case 'plan':
    case 'apply':
      return (await import('../cli/plan.ts')).planOrApply(command, env);
    case 'check':
      return (await import('../cli/check.ts')).check(command, env);
    case 'serve':
      await (await import('./server.ts')).serve(env);
      return 0;
    default:
      if ('repo' in command && command.repo) {
        const { repositoryCommand } = await import('../github/terminal.ts');
        const { document, json, printing, scanned } = await repositoryCommand(command, env);
        printAs(command.output, document, json, printing);
        return scanned && command.kind === 'scan'
          ? (await import('../cli/fleet-exit.ts')).scanExit(scanned, command)
          : 0;
      }
      return (await import('../cli/main.ts')).main(command, env);
  }
}

keepMemoryLow();
try {
  process.exitCode = await dispatch(parseArguments(process.argv.slice(2)));
} catch (error) {
  process.exitCode = report(error);
}
