name: nightly

# Never on push or pull_request: that would run other people's code on the bench.
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tagrig-bench
  cancel-in-progress: false

jobs:
  night:
    runs-on: self-hosted
    timeout-minutes: 180
    env:
      # An unplugged board is then an error, and not a night on the virtual one.
      TAGRIG_PORT: ${{ vars.TAGRIG_PORT || 'auto' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install tox
        run: |
          python3 -m venv "$RUNNER_TEMP/tox"
          "$RUNNER_TEMP/tox/bin/pip" install tox
      # Earlier nights live outside the workspace, which each checkout cleans.
      - name: Run the night
        run: |
          touch "$RUNNER_TEMP/started"
          "$RUNNER_TEMP/tox/bin/tox" -e nightly -- --out "$HOME/tagrig-nightly" --budget 2h
      - name: Collect what this night wrote
        if: always()
        run: |
          mkdir "$RUNNER_TEMP/night"
          find "$HOME/tagrig-nightly" -mindepth 1 -maxdepth 1 -newer "$RUNNER_TEMP/started" \
            ! -name corpus -exec cp -r {} "$RUNNER_TEMP/night" \;
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: night
          path: ${{ runner.temp }}/night
          retention-days: 30
