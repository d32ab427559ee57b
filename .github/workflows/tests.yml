name: tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true
jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Install, and fetch the pinned sources
        run: |
          scripts/setup dev
          .venv/bin/uselecdeb sources "$RUNNER_TEMP/sources"
      - name: Lint, test, and check the scores and speeds
        run: .ci/run
        env:
          USELECDEB_SOURCES: ${{ runner.temp }}/sources
          USELECDEB_TEST_RECORDINGS: "" # none are published with the project
