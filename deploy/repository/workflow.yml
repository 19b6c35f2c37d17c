# Runs unstick in GitHub Actions. Delete this file if the repository uses the GitHub App instead.
name: unstick

# These all run from the default branch. Add no pull_request event: it would run a branch's copy of this file.
on:
  issue_comment:
    types: [created]
  issues:
    types: [labeled, edited]
  # Previews and the check. Never add a step that checks out the pull request: this job holds the secrets.
  pull_request_target:
    types: [opened, synchronize, reopened, edited, closed]
  # A scan, which opens one incident for each root cause.
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions:
  checks: write
  contents: read
  issues: write
  pull-requests: write
  # For githubOidc, or a step that logs in to your cloud by OIDC:
  # id-token: write
# There is no concurrency group: it would drop waiting commands. Runs queue on a Lease in the cluster.
jobs:
  unstick:
    # This only saves minutes. unstick checks each person's permission itself.
    if: >-
      github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' ||
      github.event_name == 'pull_request_target' && (github.event.action != 'edited' || github.event.changes.base) ||
      github.event.sender.type == 'User' && (
        contains(github.event.comment.body, '/unst') ||
        github.event.label.name == 'unstick' ||
        github.event.action == 'edited' && contains(github.event.issue.labels.*.name, 'unstick:incident')
      )
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # Limit this environment to the default branch. Any writer can read a plain repository secret.
    environment:
      name: unstick
      # Or each command would show up as a deployment.
      deployment: false
    steps:
      # Name a commit and never a branch, since this code gets your cluster's credential. The commit of a built
      # Action, from a release or from "npm run release:action", also spares every job a build.
      - uses: YOUR_ORG/unstick@COMMIT
        env:
          STAGING_KUBECONFIG: ${{ secrets.STAGING_KUBECONFIG }}
        with:
          signing-key: ${{ secrets.UNSTICK_SIGNING_KEY }}
          config: |
            clusters:
              staging:
                kubeconfig: { env: STAGING_KUBECONFIG }
                repositories: ["${{ github.repository }}"]
                approvals: 1
                readOnly: false
