import { demand } from './auth.ts';
import { found, refusal, timestamp } from './world.ts';

function demandWrite({ caller, repository, body }) {
  if (!caller.permissions) throw refusal(403, 'You must authenticate via a GitHub App.');
  demand({ caller, repository }, 'checks:write');
  const { title, summary, text = '' } = body.output;
  const isValid = title && summary && [summary, text].every((field) => Buffer.byteLength(field) <= 65_535);
  if (!isValid) throw refusal(422, 'Validation Failed');
}

export const checkRoutes = {
  'POST /check-runs'(call) {
    demandWrite(call);
    if (!call.repository.commits.has(call.body.head_sha)) throw refusal(422, 'No commit found for SHA');
    call.repository.checkRuns.push({ id: call.world.nextId(), completed_at: timestamp(), ...call.body });
    call.world.lag.created(call.repository.checkRuns.at(-1));
    return [201, call.repository.checkRuns.at(-1)];
  },
  'PATCH /check-runs/:id'(call) {
    demandWrite(call);
    const run = found(call.repository.checkRuns.find(({ id }) => id === Number(call.params.id)));
    call.world.lag.changing(run);
    return [200, Object.assign(run, { completed_at: timestamp() }, call.body)];
  },
  /** Here a commit's suite has the id of any of its runs. */
  'GET /check-suites/:id/check-runs'(call) {
    demand(call, 'checks:read');
    const { checkRuns } = call.repository;
    const { head_sha } = found(checkRuns.find(({ id }) => id === Number(call.params.id)));
    const check_runs = checkRuns.filter((run) => run.head_sha === head_sha);
    return [200, { total_count: check_runs.length, check_runs }];
  },
  'GET /commits/:sha/check-runs'(call) {
    demand(call, 'checks:read');
    const check_runs = call.world.lag
      .listed(call.repository.checkRuns)
      .filter(({ head_sha, name }) => head_sha === call.params.sha && name === (call.query.check_name ?? name))
      .reverse();
    return [200, { total_count: check_runs.length, check_runs }];
  },
};
