# When a maintainer gives an issue the label "repromatrix", runs its code on several releases and comments on it.
# The job that runs the stranger's code has no token that can write. The job that comments runs none of it.
name: triage

on:
  issues:
    types: [labeled]

permissions: {}

env:
  # What pip installs as repromatrix: a path in this repository, or "repromatrix @ git+https://...@COMMIT".
  # Never the bare name, which on PyPI is not this project's.
  SOURCE: "."

defaults:
  run:
    shell: bash

jobs:
  try:
    if: ${{ github.event.label.name == 'repromatrix' }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install repromatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/repromatrix"
          "$RUNNER_TEMP/repromatrix/bin/pip" install --quiet "${SOURCE:?set it at the top of this workflow}"
          echo "$RUNNER_TEMP/repromatrix/bin" >>"$GITHUB_PATH"
      - name: Triage
        # The text is read from the event's file, as it was when it was labelled. It never passes through a shell.
        run: |
          cd "$RUNNER_TEMP"
          jq --raw-output '"# \(.issue.title)\n\n\(.issue.body // "")"' "$GITHUB_EVENT_PATH" >issue.md
          repromatrix triage issue.md --backend docker -o triaged >/dev/null || [ $? -eq 5 ] # 5: no verdict
      - uses: actions/upload-artifact@v6
        with:
          name: triaged
          path: ${{ runner.temp }}/triaged

  comment:
    needs: try
    runs-on: ubuntu-latest
    timeout-minutes: 5
    concurrency: triage-${{ github.event.issue.number }}
    permissions:
      issues: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: triaged
      - name: Write the comment, or bring it up to date
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUE: ${{ github.event.issue.number }}
          MARK: <!-- repromatrix triage -->
        run: |
          { echo "$MARK" && echo && cat comment.md; } >body.md
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id'
          earlier=$(gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$ISSUE/comments" --jq "$ours" | tail -n 1)
          if [ -n "$earlier" ]; then
            gh api --silent --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/$earlier" --field body=@body.md
          else
            gh api --silent --method POST "repos/$GITHUB_REPOSITORY/issues/$ISSUE/comments" --field body=@body.md
          fi
