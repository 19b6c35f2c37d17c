import type { OperatorRow } from '../model/catalogue.ts';
import cloudResources from './rows/cloud-resources.json' with { type: 'json' };
import data from './rows/data.json' with { type: 'json' };
import gitops from './rows/gitops.json' with { type: 'json' };
import machines from './rows/machines.json' with { type: 'json' };
import network from './rows/network.json' with { type: 'json' };
import platforms from './rows/platforms.json' with { type: 'json' };
import storage from './rows/storage.json' with { type: 'json' };
import workloads from './rows/workloads.json' with { type: 'json' };

/** A test checks these against the schema, so that no run has to. */
export const shipped = [
  cloudResources,
  data,
  gitops,
  machines,
  network,
  platforms,
  storage,
  workloads,
].flat() as OperatorRow[];
