import { randomInt } from 'node:crypto';
import { addIssue, change, openIssue } from './issue-routes.ts';
import { commit, timestamp } from './world.ts';

const everyone = { alice: 'write', bob: 'write', carol: 'maintain' };

/** Creates a repository, and returns what a test needs to act in it and to look at it. */
export function createRepository(hub, fullName, { people = everyone, files = {}, private: hidden = true } = {}) {
  const { world } = hub;
  const [owner, name] = fullName.split('/');
  // As on GitHub, no two share an id, even where tests with a stand-in each share a cluster.
  const repository = {
    id: randomInt(2 ** 31),
    owner,
    name,
    private: hidden,
    issues: [],
    checkRuns: [],
    labels: new Set(),
  };
  Object.assign(repository, { roles: new Map(), commits: new Map() });
  repository.branches = { main: commit(repository, undefined, files) };
  world.repositories.set(fullName.toLowerCase(), repository);

  const where = { owner, repo: name };
  const issues = (login) => hub.as(login).rest.issues;
  const data = async (request) => (await request).data;
  const grant = (login, role) => repository.roles.set(world.user(login).id, role);
  const push = (changes, branch = 'main') => {
    repository.branches[branch] = commit(repository, repository.branches[branch] ?? repository.branches.main, changes);
  };
  function changePull(login, number, action, fields = {}, more = {}) {
    const issue = change(world, repository.issues[number - 1], fields);
    hub.callFrom({ user: world.user(login) }, repository).emit('pull_request', action, issue, more);
  }
  /** `ahead` moves the time of closing, in milliseconds. */
  const closePull = (login, number, ahead = 0) =>
    changePull(login, number, 'closed', { state: 'closed', closed_at: timestamp(ahead), closed_by: world.user(login) });
  for (const [login, role] of Object.entries(people)) grant(login, role);

  return {
    fullName,
    where,
    /** The stored state, for assertions. Pull requests are among its `issues`. */
    state: repository,
    issue: (number) => repository.issues[number - 1],
    /** What bots have said in a thread. */
    replies: (number) => repository.issues[number - 1].comments.filter(({ user }) => user.type === 'Bot'),
    /** The check runs that a pull request shows: for its last commit, the latest of each name. */
    checks: (number) => [
      ...new Map(
        repository.checkRuns
          .filter(({ head_sha }) => head_sha === repository.issues[number - 1].pull.head)
          .map((run) => [run.name, run]),
      ).values(),
    ],
    grant,
    /** Commits to a branch. `null` removes a file. */
    push,
    /** A workflow's `GITHUB_TOKEN`: one repository, and never the organisation's teams. */
    actionsToken: (permissions = { contents: 'read', issues: 'write', pull_requests: 'write', checks: 'write' }) =>
      hub.auth.issue({ user: world.user('github-actions[bot]'), only: repository, permissions }),

    openIssue: async (login, fields = {}) =>
      (await data(issues(login).create({ ...where, title: 'Something is stuck', ...fields }))).number,
    submitForm(login, fields) {
      const call = hub.callFrom({ user: world.user(login) }, repository);
      return openIssue({ ...call, body: { title: 'Something is stuck', ...fields } }, { fromForm: true })[1].number;
    },
    editIssue: (login, issue_number, fields) => data(issues(login).update({ ...where, issue_number, ...fields })),
    lock: (number, locked = true) => change(world, repository.issues[number - 1], { locked }),
    deleteIssue: (number) => change(world, repository.issues[number - 1], { isDeleted: true }),
    /** Moves an issue to another repository, and returns the number that it gets there. */
    transfer(number, to) {
      const issue = repository.issues[number - 1];
      const moved = {
        ...issue,
        id: world.nextId(),
        node_id: `I_${world.nextId()}`,
        number: to.state.issues.length + 1,
      };
      to.state.issues.push(moved);
      change(world, issue, { movedTo: `/repos/${to.fullName}/issues/${moved.number}` });
      return moved.number;
    },
    label: (login, issue_number, label) => data(issues(login).addLabels({ ...where, issue_number, labels: [label] })),
    comment: (login, issue_number, body) => data(issues(login).createComment({ ...where, issue_number, body })),
    editComment: (login, comment_id, body) => data(issues(login).updateComment({ ...where, comment_id, body })),
    deleteComment: (login, comment_id) => issues(login).deleteComment({ ...where, comment_id }),

    openPull(login, changes = {}, { title = 'Remove what is no longer used', base = 'main' } = {}) {
      const pull = { base, changes, head: commit(repository, repository.branches[base], changes), merged: false };
      const { number } = addIssue({ world, repository }, world.user(login), { title }, pull);
      changePull(login, number, 'opened');
      return number;
    },
    /** Replaces what a pull request changes, as a push to its branch does. */
    pushToPull(login, number, changes) {
      const { pull } = repository.issues[number - 1];
      world.lag.changing(repository.issues[number - 1]);
      Object.assign(pull, { changes, head: commit(repository, repository.branches[pull.base], changes) });
      changePull(login, number, 'synchronize');
    },
    changeBase(login, number, base) {
      const { pull } = repository.issues[number - 1];
      const changes = { base: { ref: { from: pull.base } } };
      pull.base = base;
      changePull(login, number, 'edited', {}, { changes });
    },
    /** Presses "Re-run" on one `check_run`, or "Re-run all checks" on its `check_suite`. */
    rerun(login, run, name = 'check_run') {
      const about = name === 'check_run' ? run : { id: run.id, head_sha: run.head_sha, pull_requests: [] };
      hub.callFrom({ user: world.user(login) }, repository).emit(name, 'rerequested', undefined, { [name]: about });
    },
    closePull,
    reopenPull: (login, number) => changePull(login, number, 'reopened', { state: 'open', closed_at: null }),
    merge(number, login = 'bob') {
      const { pull } = repository.issues[number - 1];
      world.lag.changing(repository.issues[number - 1]);
      Object.assign(pull, { merged: true, mergedOnto: repository.branches[pull.base] });
      push(pull.changes, pull.base);
      closePull(login, number);
    },
  };
}
