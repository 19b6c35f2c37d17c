# The GitHub App's manifest. GitHub reads it once, at registration.
name: unstick
description: Finishes Kubernetes deletions that will not finish, with a plan and an approval.
public: false

default_events:
  # Commands, on issues and pull requests alike.
  - issue_comment
  # The `unstick` label, and ticks on an incident's checklist.
  - issues
  # Cleaning up a closed pull request's preview, and the check on an open one.
  - pull_request

default_permissions:
  # Whether a person has write access.
  metadata: read
  # Incidents, and replies on issues.
  issues: write
  # Replies on pull requests, and their lists of files.
  pull_requests: write
  # .github/unstick.yml, and the manifests that a pull request removes.
  contents: read
  # Team rules in .github/unstick.yml.
  members: read
  # The check that says what merging a pull request will delete.
  checks: write
