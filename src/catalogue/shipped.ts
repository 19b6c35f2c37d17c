import type { OperatorRow } from '../model/catalogue.ts';
import operators from './rows/operators.json' with { type: 'json' };

/** A test checks these against the schema, so that no run has to. */
export const shipped = [...operators] as OperatorRow[];
