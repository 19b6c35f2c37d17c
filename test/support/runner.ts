import { readFileSync } from 'node:fs';
import { engine } from './engine.ts';

// Carries out one approval in a process of its own, so that a test can kill it.
const { options, approval } = JSON.parse(readFileSync(0, 'utf8'));
console.log(JSON.stringify(await engine({}, options).run(approval)));
