# A shard whose runner is offline stays queued for a day, and the table waits for it. This cancels such a night, which
# then publishes the shards that have arrived. No runner is paid to wait. With only hosted runners, you can delete it.
name: nightly deadline

on:
  schedule:
    - cron: "17 7 * * *" # five hours after the nightly, which GitHub may start late
  workflow_dispatch:

permissions: {}

env:
  DEADLINE_MINUTES: "240" # a night that was started or re-run more recently is left alone

defaults:
  run:
    shell: bash

jobs:
  deadline:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - name: Cancel the nights that are overdue
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          overdue=$(gh api "repos/$GITHUB_REPOSITORY/actions/workflows/nightly.yml/runs?per_page=100" |
            jq --argjson minutes "$DEADLINE_MINUTES" '
              .workflow_runs[] | select(.status != "completed")
              | select(now - (.run_started_at | fromdate) > $minutes * 60) | .id')
          status=0 # a cancelled run is not a failed one, so this fails in its place
          for run in $overdue; do
            status=1
            echo "::error::Run $run of the nightly missed its deadline. Check that its runners are online, then re-run it."
            gh api --method POST "repos/$GITHUB_REPOSITORY/actions/runs/$run/cancel" || echo "It could not be cancelled."
          done
          exit "$status"
