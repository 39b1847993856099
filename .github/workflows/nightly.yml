# Runs matrix.yaml on the machines that its `runners` describe, and publishes the table on GitHub Pages.
# In a public repository, GitHub disables it after 60 days without activity: `gh workflow enable nightly.yml`.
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
  SOURCE: "."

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
      week: ${{ steps.plan.outputs.week }}
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &cache-pip
        if: runner.environment == 'github-hosted' # a self-hosted runner keeps its caches by itself
        uses: actions/cache@v5
        with:
          path: ~/.cache/pip
          key: nightly-pip-${{ runner.arch }}-${{ hashFiles('.github/workflows/nightly.yml') }}
      - &install
        name: Install repromatrix
        run: |
          if [ "${RUNNER_OS-}" = Windows ]; then python=python programs=Scripts; else python=python3 programs=bin; fi
          "$python" -m venv "$RUNNER_TEMP/repromatrix"
          "$RUNNER_TEMP/repromatrix/$programs/pip" install --quiet "${SOURCE:?set it at the top of this workflow}"
          mkdir "$RUNNER_TEMP/bin" # the command alone: the runner's own python3 may be a cell's
          cp "$RUNNER_TEMP/repromatrix/$programs/"repromatrix* "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Route the cells to the runners
        id: plan
        run: |
          matrix=$(repromatrix plan --format github --results "$RUNNER_TEMP/shards/plan")
          {
            echo "matrix=$matrix"
            echo "shards=$(jq --raw-output '[.include[].name] | join(" ")' <<<"$matrix")"
            echo "week=$(date +%G-%V)"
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
      - *cache-pip
      - *install
      - name: Name the cache of downloads
        id: downloads
        env:
          CELLS: ${{ matrix.cells }}
          WEEK: ${{ needs.plan.outputs.week }}
        # An entry never changes, so there is a new one each week.
        run: echo "key=nightly-$RUNNER_ARCH-$WEEK-$(git hash-object --stdin <<<"$CELLS" | cut -c1-16)" >>"$GITHUB_OUTPUT"
      - id: restore
        if: runner.environment == 'github-hosted'
        uses: actions/cache/restore@v5
        with: &downloads
          path: ~/.cache/repromatrix/uv # not the environments, so that requirements are resolved anew each night
          key: ${{ steps.downloads.outputs.key }}
      - name: Run the cells
        timeout-minutes: 240 # what has finished by then is uploaded
        env:
          NAME: ${{ matrix.name }}
          CELLS: ${{ matrix.cells }}
        run: exec repromatrix run --strict --cells "$CELLS" --results "$RUNNER_TEMP/shards/$NAME"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.name }}
          path: ${{ runner.temp }}/shards
          retention-days: 7
          overwrite: true
      - if: ${{ !cancelled() && steps.restore.outcome == 'success' && steps.restore.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v5
        with: *downloads

  # The jobs from here on also run in a cancelled night, which is how nightly-deadline.yml ends the wait for a runner.
  publish:
    needs: [plan, shard]
    if: always() && needs.plan.result == 'success'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency: nightly-history
    permissions:
      actions: read
      contents: read
    outputs:
      incomplete: ${{ steps.merge.outputs.incomplete }}
      regressed: ${{ steps.summary.outputs.regressed }}
      superseded: ${{ steps.earlier.outputs.superseded }}
      site: ${{ steps.site.outputs.artifact }}
    env:
      SHARDS: ${{ needs.plan.outputs.shards }}
    steps:
      - *checkout
      - *cache-pip
      - *install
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
          runs=$(gh api --paginate "repos/$GITHUB_REPOSITORY/actions/artifacts?name=nightly-history&per_page=100" |
            jq --slurp --arg branch "$GITHUB_REF_NAME" '
              [.[].artifacts[] | select(.expired | not) | .workflow_run
                | select(.head_branch == $branch and .head_repository_id == .repository_id) | .id]')
          # A re-run must not compare itself with its own earlier attempt, or replace the site of a later night.
          {
            echo "run=$(jq "map(select(. < $GITHUB_RUN_ID)) | max // empty" <<<"$runs")"
            echo "superseded=$(jq "any(. > $GITHUB_RUN_ID)" <<<"$runs")"
          } >>"$GITHUB_OUTPUT"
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
        id: site
        run: |
          repromatrix report --results "$RUNNER_TEMP/history" --format html -o "$RUNNER_TEMP/site"
          echo "artifact=site-$GITHUB_RUN_ATTEMPT" >>"$GITHUB_OUTPUT" # Pages refuses two artifacts of one name
      - uses: actions/upload-pages-artifact@v5
        with:
          name: ${{ steps.site.outputs.artifact }}
          path: ${{ runner.temp }}/site
          retention-days: 7

  deploy:
    needs: publish
    if: always() && needs.publish.result == 'success' && needs.publish.outputs.superseded != 'true'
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
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.publish.outputs.site }}

  # A new failure or a dead driver has already failed its own shard.
  verdict:
    needs: [plan, publish]
    if: always() && needs.publish.result == 'success'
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
