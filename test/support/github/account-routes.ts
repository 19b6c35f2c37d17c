import { found, refusal } from './world.ts';

function demandApp({ caller }) {
  if (!caller.app) throw refusal(401, 'A JSON web token could not be decoded');
}

/** A token that may not read members is told that the team does not exist. */
const teamOf = ({ world, caller, params }) =>
  found(caller.permissions?.members && world.teams.get(`${params.org}/${params.slug}`.toLowerCase()));

export const accountRoutes = {
  'GET /app'(call) {
    demandApp(call);
    return [200, call.app];
  },
  'GET /repos/:owner/:repo/installation'(call) {
    demandApp(call);
    found(call.world.repositories.get(`${call.params.owner}/${call.params.repo}`.toLowerCase()));
    return [200, { ...call.installation, permissions: call.app.permissions, events: call.app.events }];
  },
  'POST /app/installations/:id/access_tokens'(call) {
    demandApp(call);
    found(Number(call.params.id) === call.installation.id);
    const { permissions, slug } = call.app;
    const token = call.auth.issue({ user: call.world.user(`${slug}[bot]`), permissions });
    const expires_at = new Date(Date.now() + 3_600_000).toISOString();
    return [201, { token, expires_at, permissions, repository_selection: 'all' }];
  },
  'GET /orgs/:org/teams/:slug': (call) => [200, teamOf(call) && { slug: call.params.slug }],
  'GET /orgs/:org/teams/:slug/memberships/:login': (call) => [200, { state: found(teamOf(call)[call.params.login]) }],
};
