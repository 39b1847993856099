# Each command's arguments, in order, and its flags.
# Recorded from commit 0725400. Never regenerate or edit it.
init:
  arguments:
  - {repeats: false, required: false, takes_a_value: true, default: .}
  flags:
    --nightly: {repeats: false, required: false, takes_a_value: false}
plan:
  arguments: []
  flags:
    -m --matrix: {repeats: false, required: false, takes_a_value: true}
    --cells: {repeats: true, required: false, takes_a_value: true}
    --torch: {repeats: true, required: false, takes_a_value: true}
    --interpreter: {repeats: true, required: false, takes_a_value: true}
    --backend: {repeats: false, required: false, takes_a_value: true}
    --format: {repeats: false, required: false, takes_a_value: true, default: table, choices: [table, json, github]}
    --results: {repeats: false, required: false, takes_a_value: true}
run:
  arguments:
  - {repeats: true, required: false, takes_a_value: true}
  flags:
    -m --matrix: {repeats: false, required: false, takes_a_value: true}
    --cells: {repeats: true, required: false, takes_a_value: true}
    --torch: {repeats: true, required: false, takes_a_value: true}
    --interpreter: {repeats: true, required: false, takes_a_value: true}
    --backend: {repeats: false, required: false, takes_a_value: true}
    --isolation: {repeats: false, required: false, takes_a_value: true}
    --timeout: {repeats: false, required: false, takes_a_value: true}
    -j --jobs: {repeats: false, required: false, takes_a_value: true}
    --repeat: {repeats: false, required: false, takes_a_value: true, default: '1'}
    --strict: {repeats: false, required: false, takes_a_value: false}
    --resume: {repeats: false, required: false, takes_a_value: false}
    --slurm: {repeats: false, required: false, takes_a_value: false}
    --results: {repeats: false, required: false, takes_a_value: true, default: results}
    --format: {repeats: false, required: false, takes_a_value: true, default: table, choices: [table, json]}
report:
  arguments:
  - {repeats: false, required: false, takes_a_value: true}
  flags:
    --results: {repeats: false, required: false, takes_a_value: true, default: results}
    --format: {repeats: false, required: false, takes_a_value: true, default: table, choices: [table, markdown, json,
        junit, csv, html]}
    -o --output: {repeats: false, required: false, takes_a_value: true}
explain:
  arguments:
  - {repeats: false, required: false, takes_a_value: true}
  flags:
    --cells: {repeats: true, required: false, takes_a_value: true}
    --results: {repeats: false, required: false, takes_a_value: true, default: results}
    --format: {repeats: false, required: false, takes_a_value: true, default: text, choices: [text, json]}
diff:
  arguments:
  - {repeats: false, required: false, takes_a_value: true}
  - {repeats: false, required: false, takes_a_value: true}
  flags:
    --results: {repeats: false, required: false, takes_a_value: true, default: results}
    --format: {repeats: false, required: false, takes_a_value: true, default: text, choices: [text, json]}
bisect:
  arguments:
  - {repeats: false, required: true, takes_a_value: true}
  flags:
    --torch: {repeats: false, required: false, takes_a_value: true}
    --axis: {repeats: false, required: false, takes_a_value: true}
    --bad: {repeats: false, required: false, takes_a_value: true}
    --match: {repeats: false, required: false, takes_a_value: true}
    --cells: {repeats: true, required: false, takes_a_value: true}
    --repeat: {repeats: false, required: false, takes_a_value: true, default: '1'}
    --backend: {repeats: false, required: false, takes_a_value: true}
    --isolation: {repeats: false, required: false, takes_a_value: true}
    --timeout: {repeats: false, required: false, takes_a_value: true}
    -m --matrix: {repeats: false, required: false, takes_a_value: true}
    --results: {repeats: false, required: false, takes_a_value: true, default: results}
    --format: {repeats: false, required: false, takes_a_value: true, default: text, choices: [text, json]}
import:
  arguments:
  - {repeats: false, required: false, takes_a_value: true, default: '-'}
  flags:
    -o --output: {repeats: false, required: false, takes_a_value: true}
    --pick: {repeats: false, required: false, takes_a_value: true}
    --format: {repeats: false, required: false, takes_a_value: true, default: yaml, choices: [yaml, json]}
doctor:
  arguments: []
  flags:
    --interpreter: {repeats: false, required: false, takes_a_value: true}
    --timeout: {repeats: false, required: false, takes_a_value: true}
    --results: {repeats: false, required: false, takes_a_value: true, default: results}
    --format: {repeats: false, required: false, takes_a_value: true, default: markdown, choices: [markdown, json]}
merge:
  arguments:
  - {repeats: true, required: true, takes_a_value: true}
  flags:
    --results: {repeats: false, required: false, takes_a_value: true, default: results}
    -m --matrix: {repeats: false, required: false, takes_a_value: true}
    --format: {repeats: false, required: false, takes_a_value: true, default: table, choices: [table, json]}
    --strict: {repeats: false, required: false, takes_a_value: false}
shell:
  arguments:
  - {repeats: false, required: true, takes_a_value: true}
  - {repeats: true, required: false, takes_a_value: true}
  flags:
    -m --matrix: {repeats: false, required: false, takes_a_value: true}
    --torch: {repeats: true, required: false, takes_a_value: true}
    --interpreter: {repeats: true, required: false, takes_a_value: true}
    --backend: {repeats: false, required: false, takes_a_value: true}
clean:
  arguments: []
  flags:
    -m --matrix: {repeats: false, required: false, takes_a_value: true}
images:
  arguments:
  - {repeats: true, required: false, takes_a_value: true, choices: [base, cuda, rocm]}
  flags:
    --python: {repeats: false, required: false, takes_a_value: true, default: <this Python>}
    -m --matrix: {repeats: false, required: false, takes_a_value: true}
