import { tarball } from '../tarball.ts';
import { demand } from './auth.ts';
import { found, issueJson, repositoryJson, roleOf } from './world.ts';

function pullOf(call) {
  demand(call, 'pull_requests:read');
  const issue = call.repository.issues[call.params.number - 1];
  return { issue, pull: found(issue?.pull) };
}

function changedFiles(before, after) {
  const removed = Object.keys(before).filter((name) => !(name in after));
  const files = Object.keys(after)
    .filter((name) => before[name] !== after[name])
    .map((filename) => {
      if (filename in before) return { filename, status: 'modified' };
      const index = removed.findIndex((name) => before[name] === after[filename]);
      if (index < 0) return { filename, status: 'added' };
      return { filename, status: 'renamed', previous_filename: removed.splice(index, 1)[0] };
    });
  return [...files, ...removed.map((filename) => ({ filename, status: 'removed' }))];
}

export function pullJson(repository, issue) {
  const { commits, branches } = repository;
  const { pull } = issue;
  const base = { ref: pull.base, sha: pull.merged ? pull.mergedOnto : branches[pull.base] };
  const { parent, files } = commits.get(pull.head);
  const changed_files = changedFiles(commits.get(parent).files, files).length;
  const { pull_request, closed_by, ...shared } = issueJson(repository, issue);
  return { ...shared, merged: pull.merged, base, head: { sha: pull.head }, changed_files };
}

export const repositoryRoutes = {
  'GET ': ({ repository }) => [200, repositoryJson(repository)],
  'GET /collaborators/:login/permission'({ world, repository, params }) {
    const user = world.user(params.login);
    const role = roleOf(repository, user);
    return [200, { permission: { maintain: 'write', triage: 'read' }[role] ?? role, role_name: role, user }];
  },
  'GET /contents/*path'(call) {
    demand(call, 'contents:read');
    const { repository, query, params } = call;
    const { ref = 'main' } = query;
    const text = found(repository.commits.get(repository.branches[ref] ?? ref)).files[params.path];
    const bytes = Buffer.from(found(text !== undefined) && text);
    const content =
      bytes.length > 2 ** 20
        ? { encoding: 'none', content: '' }
        : { encoding: 'base64', content: bytes.toString('base64').replace(/.{60}/g, '$&\n') };
    return [200, { type: 'file', path: params.path, size: bytes.length, ...content }];
  },
  'GET /tarball/:ref'(call) {
    demand(call, 'contents:read');
    const { commits, branches } = call.repository;
    const { files } = found(commits.get(branches[call.params.ref] ?? call.params.ref));
    const ignored = [...(files['.gitattributes'] ?? '').matchAll(/^(\S+) export-ignore/gm)].map(([, path]) => path);
    return [200, tarball(Object.fromEntries(Object.entries(files).filter(([path]) => !ignored.includes(path))))];
  },
  'GET /compare/:range'(call) {
    demand(call, 'contents:read');
    const { commits, branches } = call.repository;
    const [base, head] = call.params.range.split('...');
    const { parent, files } = found(commits.get(head));
    const changed = changedFiles(commits.get(parent).files, files).slice(0, 300);
    return [200, { base_commit: { sha: branches[base] ?? base }, merge_base_commit: { sha: parent }, files: changed }];
  },
  'GET /pulls'(call) {
    demand(call, 'pull_requests:read');
    const { repository, query } = call;
    const pulls = call.world.lag
      .listed(repository.issues)
      .filter(({ pull, state }) => pull && [state, 'all'].includes(query.state ?? 'open'));
    return [200, pulls.reverse().map((issue) => pullJson(repository, issue))];
  },
  'GET /pulls/:number'(call) {
    const { issue } = pullOf(call);
    return [200, pullJson(call.repository, issue)];
  },
};
