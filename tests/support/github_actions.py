"""Plays the nightly's jobs here: its own scripts in bash, and stand-ins for the actions and the `gh` that they use."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from support.github_expressions import expand, expand_all, should_run

REPOSITORY_ID = 7
# It answers the API calls of the workflows from files that lie beside it.
GH_SCRIPT = """\
#!/bin/sh
case "$*" in
  *"/workflows/nightly.yml/runs?"*) cat "$0.runs" ;;
  *"/artifacts?name=nightly-history&"*) cat "$0.artifacts" ;;
  "api --method POST "*/cancel) basename "$(dirname "$4")" >>"$0.cancelled" ;;
  *) exit 1 ;;
esac
"""
REPROMATRIX_SCRIPT = f'#!/bin/sh\nexec "{sys.executable}" -m repromatrix "$@"'
BASH = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]  # as GitHub runs a step
LATER_JOBS = ("publish", "deploy", "verdict")
HOUR = 3600


@dataclass
class Run:
    """One run of a workflow, through all its attempts."""

    id: int
    workflow: dict
    commit: Path  # a copy of the project as it was
    attempt: int = 0
    is_cancelled: bool = False
    results: dict = field(default_factory=dict)  # "success", "failure", "cancelled" or "skipped", by job
    artifacts: list = field(default_factory=list)  # (name, folder), oldest first
    context: dict = field(default_factory=lambda: {"github.token": "token", "github.event_name": "schedule"})

    @property
    def unsuccessful(self):
        return {name: result for name, result in self.results.items() if result != "success"}


class GitHub:
    """A runner with a label in `offline` never answers."""

    def __init__(self, project, workflows, folder):
        self.pages = None  # the site that is deployed
        self.saved_caches = []  # their keys
        self.summary = ""  # of the last attempt
        self.log = ""

        self._workflows = {path.stem: yaml.safe_load(path.read_bytes()) for path in workflows.glob("*.yml")}
        self._project = project
        self._folder = folder
        self._bin = folder / "bin"
        self._runs = {}
        self._histories = []  # the `nightly-history` artifacts, as the API lists them
        project.write(self._bin / "gh", GH_SCRIPT).chmod(0o755)
        project.write(self._bin / "repromatrix", REPROMATRIX_SCRIPT).chmod(0o755)

    def night(self, offline=()):
        """Run the nightly, and return the run."""
        run = self._new_run("nightly")
        self._start_attempt(run)
        self._play(run, "plan")
        self._play_shards_and_later_jobs(run, offline)
        return run

    def rerun(self, run):
        """Re-run the shards that did not succeed, if any, and then `publish` and the jobs that need it."""
        self._start_attempt(run)
        self._play_shards_and_later_jobs(run, offline=())

    def deadline(self, listed_runs):
        """Run that workflow on (id, status, age in hours) triples. Return its result, and the ids that it cancelled."""
        runs = []
        for run_id, status, hours in listed_runs:
            started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - hours * HOUR))
            runs.append({"id": run_id, "status": status, "run_started_at": started})
        (self._bin / "gh.runs").write_text(json.dumps({"workflow_runs": runs}))
        cancelled = self._project.write(self._bin / "gh.cancelled", "")
        run = self._new_run("nightly-deadline")
        self._play(run, "deadline")
        return run.results["deadline"], [int(run_id) for run_id in cancelled.read_text().split()]

    def list_history(self, run_id, from_repository=REPOSITORY_ID):
        """Have the API list a history that this run uploaded."""
        workflow_run = {
            "id": run_id,
            "head_branch": "main",
            "repository_id": REPOSITORY_ID,
            "head_repository_id": from_repository,
        }
        self._histories.insert(0, {"expired": False, "workflow_run": workflow_run})

    def history_of(self, run):
        return dict(run.artifacts)["nightly-history"]

    def _new_run(self, workflow):
        run_id = len(self._runs) + 1
        commit = shutil.copytree(self._project.folder, self._folder / f"commit-{run_id}")
        self._runs[run_id] = Run(run_id, self._workflows[workflow], commit)
        return self._runs[run_id]

    def _start_attempt(self, run):
        run.attempt += 1
        run.is_cancelled = False
        self.summary = ""
        self.log = ""

    def _play_shards_and_later_jobs(self, run, offline):
        results = []
        for shard in json.loads(run.context["needs.plan.outputs.matrix"])["include"]:
            context = {f"matrix.{key}": value for key, value in shard.items()}
            context["runner.environment"] = "self-hosted" if "self-hosted" in shard["labels"] else "github-hosted"
            name = expand(run.workflow["jobs"]["shard"]["name"], context)
            if run.results.get(name) != "success":
                is_offline = any(label in offline for label in shard["labels"])
                run.results[name] = "cancelled" if is_offline else self._run_job(run, "shard", context)
            results.append(run.results[name])
        if "cancelled" in results:
            assert self.deadline([(run.id, "queued", 5)]) == ("failure", [run.id]), "the table would wait for a day"
            run.is_cancelled = True
        run.context["needs.shard.result"] = "success" if set(results) == {"success"} else "failure"

        (self._bin / "gh.artifacts").write_text(json.dumps({"artifacts": self._histories}))
        for name in LATER_JOBS:
            self._play(run, name)

    def _play(self, run, name):
        job = run.workflow["jobs"][name]
        needs = job.get("needs", [])
        needs = [needs] if isinstance(needs, str) else needs
        succeeded = all(run.context[f"needs.{need}.result"] == "success" for need in needs)
        result = "skipped"
        if should_run(job, run.context, succeeded=succeeded, cancelled=run.is_cancelled):
            result = self._run_job(run, name, {"runner.environment": "github-hosted"})
        run.results[name] = run.context[f"needs.{name}.result"] = result

    def _run_job(self, run, name, runner_context):
        """Run a job in a checkout of its own, add its outputs to the run's context, and return its result."""
        job = run.workflow["jobs"][name]
        home = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self._folder))
        (home / "temp").mkdir()
        (home / "checkout").mkdir()
        context = run.context | runner_context | {"runner.temp": str(home / "temp")}

        passed = True
        for step in job["steps"]:
            if step.get("name") == "Install repromatrix" or not should_run(step, context, succeeded=passed):
                continue
            if "uses" in step:
                self._run_action(run, step, context, home)
            elif not self._run_script(run, job, step, context, home):
                passed = False

        for key, value in job.get("outputs", {}).items():
            run.context[f"needs.{name}.outputs.{key}"] = expand(value, context)
        return "success" if passed else "failure"

    def _run_script(self, run, job, step, context, home):
        """Run a step's script, and add its outputs to `context`. Return whether it passed."""
        files = {name: home / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        declared = run.workflow["env"] | job.get("env", {}) | step.get("env", {})
        environ = {
            **self._project.environ,
            **expand_all(declared, context),
            **files,
            "RUNNER_ARCH": "X64",
            "RUNNER_TEMP": home / "temp",
            "GITHUB_REPOSITORY": "owner/name",
            "GITHUB_RUN_ID": str(run.id),
            "GITHUB_RUN_ATTEMPT": str(run.attempt),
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

    def _run_action(self, run, step, context, home):
        action, _, _version = step["uses"].removeprefix("actions/").partition("@")
        inputs = expand_all(step["with"], context)
        if action == "checkout":
            shutil.copytree(run.commit, home / "checkout", dirs_exist_ok=True)
        elif action in ("upload-artifact", "upload-pages-artifact"):
            self._upload(run, inputs.get("name", "github-pages"), Path(inputs["path"]))
        elif action == "download-artifact":
            self._download(self._runs[int(inputs.get("run-id", run.id))], inputs)
        elif action == "deploy-pages":
            wanted = inputs.get("artifact_name", "github-pages")
            sites = [folder for name, folder in run.artifacts if name == wanted]
            assert len(sites) == 1, "it sees the artifacts of every attempt, and refuses two of one name"
            self.pages = sites[0]
        elif action == "cache/restore":
            context[f"steps.{step['id']}.outcome"] = "success"
            context[f"steps.{step['id']}.outputs.cache-hit"] = "true" if inputs["key"] in self.saved_caches else ""
        elif action == "cache/save":
            self.saved_caches.append(inputs["key"])
        else:
            assert action == "cache"

    def _upload(self, run, name, folder):
        run.artifacts.append((name, folder))
        if name == "nightly-history":
            self.list_history(run.id)

    def _download(self, run, inputs):
        pattern = inputs.get("name") or inputs["pattern"]
        for name, folder in dict(run.artifacts).items():  # of two with one name, the later attempt's
            if Path(name).match(pattern):
                shutil.copytree(folder, inputs["path"], dirs_exist_ok=True)
