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
    timeout-minutes: 30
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
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          echo "USELECDEB_SOURCES=$RUNNER_TEMP/sources" >> "$GITHUB_ENV"
      - name: Lint
        run: ruff check . && ruff format --check . && mypy && lint-imports
      - name: Test, which verifies the leaderboard too
        run: pytest
      - name: Check the scores
        run: uselecdeb run timing tfidf --config full_10 --out "$RUNNER_TEMP/runs" --check-against benchmark
      - name: Check the speeds
        run: pytest benchmark/regressions
