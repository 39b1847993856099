"""Plays a workflow's jobs here: its own scripts in bash, and stand-ins for the actions and the `gh` that they use."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

REPOSITORY_ID = 7
# It answers the two API calls of the nightly from files that lie beside it.
GH_SCRIPT = """\
#!/bin/sh
case "$*" in
  *"/jobs?"*) cat "$0.jobs" ;;
  *"/artifacts?"*) cat "$0.artifacts" ;;
  *) exit 1 ;;
esac
"""
REPROMATRIX_SCRIPT = f'#!/bin/sh\nexec "{sys.executable}" -m repromatrix "$@"'
BASH = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]  # as GitHub runs a step
EXPRESSION = re.compile(r"\$\{\{ (\S+) \}\}")  # ${{ matrix.name }}


class GitHub:
    """A `context` below holds the value of each expression that a workflow may use, such as "runner.temp"."""

    def __init__(self, project, workflow, folder):
        # What the last night left.
        self.summary = ""
        self.log = ""
        self.pages = None

        self._workflow = yaml.safe_load(workflow.read_text(encoding="utf-8"))
        self._project = project
        self._folder = folder
        self._bin = folder / "bin"
        self._run_id = 0
        self._artifacts = {}  # their folders, by run and then by name
        self._histories = []  # the `nightly-history` artifacts, as the API lists them
        project.write(self._bin / "gh", GH_SCRIPT).chmod(0o755)
        project.write(self._bin / "repromatrix", REPROMATRIX_SCRIPT).chmod(0o755)

    def night(self, offline=()):
        """Run the workflow, and return whether each job passed, by name.

        A runner with a label in `offline` never answers, and the deadline passes.
        """
        self._start_run()
        context = {"github.token": "token"}
        passed = {"plan": self._run_job("plan", context)}
        passed |= self._run_shards(context, offline)
        (self._bin / "gh.artifacts").write_text(json.dumps({"artifacts": self._histories}))
        if offline:
            context["needs.plan.outputs.deadline"] = "0"
        for name in ("publish", "verdict"):
            passed[name] = self._run_job(name, context)
        return passed

    def list_history(self, run, from_repository=REPOSITORY_ID):
        """Have the API list a history that this run uploaded."""
        workflow_run = {
            "id": run,
            "head_branch": "main",
            "repository_id": REPOSITORY_ID,
            "head_repository_id": from_repository,
        }
        created_at = f"2026-01-{run:02}T00:00:00Z"
        self._histories.append({"expired": False, "created_at": created_at, "workflow_run": workflow_run})

    def _start_run(self):
        self._run_id += 1
        self._artifacts[self._run_id] = {}
        self.summary = ""
        self.log = ""
        self.pages = None

    def _run_shards(self, context, offline):
        passed = {}
        jobs = []  # as the API lists them
        for shard in json.loads(context["needs.plan.outputs.matrix"])["include"]:
            shard_context = context | {f"matrix.{key}": value for key, value in shard.items()}
            name = _expand(self._workflow["jobs"]["shard"]["name"], shard_context)
            if any(label in offline for label in shard["labels"]):
                jobs.append({"name": name, "status": "queued"})
            else:
                passed[name] = self._run_job("shard", shard_context)
                jobs.append({"name": name, "status": "completed"})
        (self._bin / "gh.jobs").write_text(json.dumps({"jobs": jobs}))
        return passed

    def _run_job(self, name, context):
        """Run a job in a checkout of its own, and add its outputs to `context`. Return whether it passed."""
        job = self._workflow["jobs"][name]
        home = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self._folder))
        (home / "temp").mkdir()
        (home / "checkout").mkdir()
        job_context = context | {"runner.temp": str(home / "temp")}

        passed = True
        for step in job["steps"]:
            if not _should_run(step, job_context, job_has_failed=not passed):
                continue
            if "uses" in step:
                self._run_action(step, job_context, home)
            elif passed and step["name"] != "Install repromatrix":
                passed = self._run_script(job, step, job_context, home)

        if passed:
            for key, value in job.get("outputs", {}).items():
                context[f"needs.{name}.outputs.{key}"] = _expand(value, job_context)
        return passed

    def _run_script(self, job, step, context, home):
        """Run a step's script, and add its outputs to `context`. Return whether it passed."""
        files = {name: home / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        declared = self._workflow["env"] | job.get("env", {}) | step.get("env", {})
        environ = {
            **self._project.environ,
            **_expand_all(declared, context),
            **files,
            "RUNNER_TEMP": home / "temp",
            "GITHUB_REPOSITORY": "owner/name",
            "GITHUB_RUN_ID": str(self._run_id),
            "GITHUB_REF_NAME": "main",
        }
        environ["PATH"] = f"{self._bin}:{environ['PATH']}"

        command = [*BASH, step["run"]]
        done = subprocess.run(command, cwd=home / "checkout", env=environ, capture_output=True, text=True, timeout=300)

        self.log += done.stdout + done.stderr
        self.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        for line in files["GITHUB_OUTPUT"].read_text().splitlines():
            key, _, value = line.partition("=")
            context[f"steps.{step['id']}.outputs.{key}"] = value
        return done.returncode == 0

    def _run_action(self, step, context, home):
        action, _, _version = step["uses"].partition("@")
        inputs = _expand_all(step["with"], context)
        if action == "actions/checkout":
            shutil.copytree(self._project.folder, home / "checkout", dirs_exist_ok=True)
        elif action == "actions/upload-artifact":
            self._upload(inputs)
        elif action == "actions/download-artifact":
            self._download(inputs)
        else:
            assert action == "actions/upload-pages-artifact"
            self.pages = Path(inputs["path"])

    def _upload(self, inputs):
        self._artifacts[self._run_id][inputs["name"]] = inputs["path"]
        if inputs["name"] == "nightly-history":
            self.list_history(self._run_id)

    def _download(self, inputs):
        run_id = int(inputs.get("run-id", self._run_id))
        pattern = inputs.get("name") or inputs["pattern"]
        for name, folder in self._artifacts[run_id].items():
            if Path(name).match(pattern):
                shutil.copytree(folder, inputs["path"], dirs_exist_ok=True)


def _should_run(step, context, job_has_failed):
    """Evaluate the two kinds of `if` that the nightly uses: `always()` and `NAME != ''`."""
    condition = step.get("if", "")
    if condition == "always()":
        return True
    if condition.endswith(" != ''") and not context[condition.removesuffix(" != ''")]:
        return False
    return not job_has_failed


def _expand(value, context):
    return EXPRESSION.sub(lambda expression: context[expression[1]], str(value))


def _expand_all(values, context):
    return {key: _expand(value, context) for key, value in values.items()}
