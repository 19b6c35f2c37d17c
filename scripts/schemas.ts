import { writeFileSync } from 'node:fs';
import { z } from 'zod';
import { OperatorConfig } from '../src/config/operator.ts';
import { Policy } from '../src/config/policy.ts';
import { OperatorRows } from '../src/controllers/catalogue/parse.ts';
import { CheckJson } from '../src/render/json/schemas/check.ts';
import { ErrorJson } from '../src/render/json/schemas/common.ts';
import {
  FleetLeftoversJson,
  FleetScanJson,
  HistoryJson,
  LeftoversJson,
  ScanJson,
} from '../src/render/json/schemas/lists.ts';
import { ApplyJson, PlanJson } from '../src/render/json/schemas/plan.ts';
import { ChartValues } from './chart-values.ts';

const schema = (title: string, source: z.ZodType) => ({
  title,
  // What people write, not what it parses to. That also leaves an output room for new fields. Editors know draft 7 best.
  ...z.toJSONSchema(source, { io: 'input', target: 'draft-7' }),
});

/** The JSON Schemas of the configuration files and of `-o json`, by path. */
export const schemas = {
  'deploy/chart/values.schema.json': schema("unstick: the Helm chart's values", ChartValues),
  'deploy/schemas/catalogue.schema.json': schema('unstick: a file in the ConfigMap operators', OperatorRows),
  'deploy/schemas/operator.schema.json': schema('unstick: its configuration, UNSTICK_CONFIG', OperatorConfig),
  'deploy/schemas/policy.schema.json': schema("unstick: a repository's .github/unstick.yml", Policy),
  'deploy/schemas/plan.schema.json': schema('unstick plan -o json', PlanJson),
  'deploy/schemas/apply.schema.json': schema('unstick apply -o json, and unstick restore -o json', ApplyJson),
  'deploy/schemas/check.schema.json': schema('unstick check -o json', CheckJson),
  'deploy/schemas/scan.schema.json': schema('unstick scan -o json', z.union([ScanJson, FleetScanJson])),
  'deploy/schemas/history.schema.json': schema('unstick history -o json', HistoryJson),
  'deploy/schemas/leftovers.schema.json': schema(
    'unstick leftovers -o json',
    z.union([LeftoversJson, FleetLeftoversJson]),
  ),
  'deploy/schemas/error.schema.json': schema(
    'unstick -o json: an error that left a command without a result',
    ErrorJson,
  ),
};

if (import.meta.filename === process.argv[1]) {
  for (const [path, content] of Object.entries(schemas)) writeFileSync(path, JSON.stringify(content, null, 2));
}
