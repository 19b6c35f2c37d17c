import type { Diagnose } from '../finding.ts';
import { admission } from './admission.ts';
import { apiService } from './api-service.ts';
import { builtIn } from './built-in.ts';
import { callers } from './callers.ts';
import { comesBack } from './comes-back.ts';
import { failedContent } from './content-failure.ts';
import { conversion } from './conversion.ts';
import { corrupt } from './corrupt.ts';
import { cycle } from './cycle.ts';
import { dependents } from './dependents.ts';
import { deployers } from './deployers.ts';
import { finalizer } from './finalizer.ts';
import { limitedRights } from './limited-rights.ts';
import { namespace } from './namespace.ts';
import { orderedTeardown } from './ordered-teardown.ts';
import { oversized } from './oversized.ts';
import { pod } from './pod.ts';
import { reclaimed } from './reclaimed.ts';
import { references } from './references.ts';
import { retained } from './retained.ts';
import { schema } from './schema.ts';
import { stillCleaning } from './still-cleaning.ts';
import { storage } from './storage.ts';
import { stranded } from './stranded.ts';
import { survivors } from './survivors.ts';
import { unreadable } from './unreadable.ts';
import { unserved } from './unserved.ts';

/** The causes that any kind of target can have, in the order in which a plan tells them. */
export const causes: Diagnose[] = [
  orderedTeardown,
  stillCleaning,
  callers,
  stranded,
  corrupt,
  apiService,
  builtIn,
  dependents,
  cycle,
  storage,
  pod,
  oversized,
  finalizer,
  admission,
  conversion,
  schema,
  unserved,
  unreadable,
  limitedRights,
  failedContent,
  namespace,
  comesBack,
  deployers,
  references,
  reclaimed,
  retained,
  survivors,
];
