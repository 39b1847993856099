# Runs matrix.yaml on the machines that its `runners` describe, and publishes the table on GitHub Pages.
# Never add a pull request trigger: the shards run this checkout's code on self-hosted runners.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

env:
  # What pip installs as repromatrix: a path in this repository, or "repromatrix @ git+https://...@COMMIT".
  # Never the bare name, which on PyPI is not this project's.
  SOURCE: "repromatrix @ git+https://example.invalid/repromatrix.git@0725400"
  # Publishing waits this long for the shards. It waits in a hosted job, which may last six hours.
  DEADLINE_MINUTES: "240"

defaults:
  run:
    shell: bash

jobs:
  plan:
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      shards: ${{ steps.plan.outputs.shards }}
      deadline: ${{ steps.plan.outputs.deadline }}
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &install
        name: Install repromatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/repromatrix"
          "$RUNNER_TEMP/repromatrix/bin/pip" install --quiet "${SOURCE:?set it at the top of this workflow}"
          mkdir "$RUNNER_TEMP/bin" # the command alone: the runner's own python3 may be a cell's
          ln -s "$RUNNER_TEMP/repromatrix/bin/repromatrix" "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Route the cells to the runners
        id: plan
        run: |
          matrix=$(repromatrix plan --format github --results "$RUNNER_TEMP/shards/plan")
          {
            echo "matrix=$matrix"
            echo "shards=$(jq --raw-output '[.include[].name] | join(" ")' <<<"$matrix")"
            echo "deadline=$(($(date +%s) + DEADLINE_MINUTES * 60))"
          } >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v6
        with:
          name: shard-plan
          path: ${{ runner.temp }}/shards
          retention-days: 7
          overwrite: true

  shard:
    name: shard ${{ matrix.name }}
    needs: plan
    if: needs.plan.outputs.shards != ''
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    permissions:
      contents: read
    steps:
      - *checkout
      - *install
      - name: Run the cells
        env:
          NAME: ${{ matrix.name }}
          CELLS: ${{ matrix.cells }}
          DEADLINE: ${{ needs.plan.outputs.deadline }}
        run: |
          seconds=$((DEADLINE - $(date +%s) - 180)) # what has finished by then can still be uploaded
          if ((seconds <= 0)); then
            echo "::error::This runner answered too late for tonight's table."
            exit 1
          fi
          timeout --foreground --kill-after=60 "$seconds" \
            repromatrix run --strict --cells "$CELLS" --results "$RUNNER_TEMP/shards/$NAME"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.name }}
          path: ${{ runner.temp }}/shards
          retention-days: 7
          overwrite: true

  # It does not need `shard`: a job for a runner that is offline stays queued for a day, and would hold this one.
  publish:
    needs: plan
    runs-on: ubuntu-latest
    concurrency: nightly-history
    permissions:
      actions: read
      contents: read
    outputs:
      incomplete: ${{ steps.merge.outputs.incomplete }}
      regressed: ${{ steps.summary.outputs.regressed }}
    env:
      SHARDS: ${{ needs.plan.outputs.shards }}
    steps:
      - *checkout
      - *install
      - name: Wait for the shards, until the deadline
        env:
          GH_TOKEN: ${{ github.token }}
          DEADLINE: ${{ needs.plan.outputs.deadline }}
        run: |
          while (($(date +%s) < DEADLINE)); do
            ended=$(gh api --paginate "repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/jobs?per_page=100" |
              jq --slurp '[.[].jobs[] | select(.status == "completed" and (.name | startswith("shard ")))] | length') || ended=0
            if ((ended >= $(wc -w <<<"$SHARDS"))); then exit 0; fi
            sleep 60
          done
          echo "::warning::The deadline has passed. Publishing the shards that have arrived."
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - name: Find the earlier nights
        id: earlier
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # Any run can upload an artifact of this name, a fork's pull request included. Only this branch's count.
          run=$(gh api --paginate "repos/$GITHUB_REPOSITORY/actions/artifacts?name=nightly-history&per_page=100" |
            jq --slurp --arg branch "$GITHUB_REF_NAME" '
              [.[].artifacts[] | select(.expired | not)
                | select(.workflow_run | .head_branch == $branch and .head_repository_id == .repository_id)]
              | max_by(.created_at).workflow_run.id // empty')
          echo "run=$run" >>"$GITHUB_OUTPUT"
      - if: steps.earlier.outputs.run != ''
        uses: actions/download-artifact@v7
        with:
          name: nightly-history
          run-id: ${{ steps.earlier.outputs.run }}
          github-token: ${{ github.token }}
          path: ${{ runner.temp }}/history
      - name: Merge the shards
        id: merge
        run: |
          folders=()
          for name in plan $SHARDS; do folders+=("$RUNNER_TEMP/shards/$name"); done
          status=0
          repromatrix merge --strict "${folders[@]}" --results "$RUNNER_TEMP/history" 2>"$RUNNER_TEMP/problems" || status=$?
          cat "$RUNNER_TEMP/problems"
          if ((status > 1)); then exit "$status"; fi
          echo "incomplete=$status" >>"$GITHUB_OUTPUT"
      - name: Compare with the night before, and write the summary
        id: summary
        run: |
          status=0 # 1 is a regression; 2 is the first night
          changes=$(repromatrix diff --results "$RUNNER_TEMP/history") || status=$?
          echo "regressed=$((status == 1))" >>"$GITHUB_OUTPUT"
          {
            printf '## Since the night before\n\n'
            sed 's/^/    /' "$RUNNER_TEMP/problems" - <<<"${changes:-There is no earlier night.}"
            echo
            cat "$RUNNER_TEMP/history/compatibility.md"
          } >"$RUNNER_TEMP/summary.md"
          head --bytes=1000000 "$RUNNER_TEMP/summary.md" >>"$GITHUB_STEP_SUMMARY" # GitHub drops one over 1 MiB
      - uses: actions/upload-artifact@v6
        with:
          name: nightly-history
          path: ${{ runner.temp }}/history
          overwrite: true
      - name: Write the site
        run: repromatrix report --results "$RUNNER_TEMP/history" --format html -o "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@v4
        with:
          path: ${{ runner.temp }}/site

  deploy:
    needs: publish
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4

  # A new failure or a dead driver has already failed its own shard.
  verdict:
    needs: [plan, publish]
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - name: Judge the night
        env:
          SHARDS: ${{ needs.plan.outputs.shards }}
          INCOMPLETE: ${{ needs.publish.outputs.incomplete }}
          REGRESSED: ${{ needs.publish.outputs.regressed }}
        run: |
          status=0
          fail() { echo "::error::$1" && status=1; }
          if [ -z "$SHARDS" ]; then fail "No runner can take any cell."; fi
          if [ "$INCOMPLETE" != 0 ]; then fail "A shard is missing, damaged or unfinished. The summary names it."; fi
          if [ "$REGRESSED" != 0 ]; then fail "Something that passed the night before fails now."; fi
          exit "$status"
