# Keeps outsiders from writing `reproduced` results. Make it a required check of the main branch.
#
# On `pull_request_target` this file and the checking code come from the base branch, so a pull request cannot
# change its own check. The pull request's files are only read: never install or run anything from them here.
# There is no path filter, since a required check has to report on every pull request.
name: submissions
on:
  pull_request_target:
    types: [opened, synchronize, reopened, edited]
permissions:
  contents: read
jobs:
  submission:
    # A branch of this repository is a maintainer's. The tests verify its results, with its own code.
    if: github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the base branch
        run: pip install .
      - name: Fetch the pull request
        env:
          NUMBER: ${{ github.event.pull_request.number }}
        run: git fetch --no-tags origin "pull/$NUMBER/head"
      - name: Check it
        env:
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          git worktree add --detach "$RUNNER_TEMP/pull-request" "$COMMIT"
          uselecdeb check-submission "$RUNNER_TEMP/pull-request" --base "$(git rev-parse HEAD)"
