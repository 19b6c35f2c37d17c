import { finalizer } from '../finalizers/held.ts';
import { repair } from '../finalizers/repair.ts';
import type { Diagnose } from '../finding.ts';
import { orderedTeardown, stillCleaning } from '../teardown/order.ts';
import { admission } from './admission.ts';
import { builtIn, cycle } from './built-in.ts';
import { comesBack } from './comes-back.ts';
import { conversion, schema, unserved } from './crds.ts';
import { dependents } from './dependents.ts';
import { deployers } from './deployers.ts';
import { corrupt } from './etcd.ts';
import { keep } from './keep.ts';
import { references, remains, survivors } from './left-behind.ts';
import { failedContent, namespace } from './namespace.ts';
import { oversized } from './oversized.ts';
import { pod } from './pod.ts';
import { apiService, callers } from './services.ts';
import { stranded } from './stranded.ts';
import { limitedRights, unreadable } from './unreadable.ts';
import { reclaimed, retained, storage } from './volumes.ts';

/** The causes that any kind of target can have, in the order in which a plan tells them. */
export const causes: Diagnose[] = [
  keep,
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
  repair,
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
  remains,
  reclaimed,
  retained,
  survivors,
];
