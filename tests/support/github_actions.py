"""Plays a workflow's jobs here: its own scripts in bash, and stand-ins for the actions and the `gh` that they use."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

REPOSITORY_ID = 7
GH = '#!/bin/sh\ncase "$*" in *"/jobs?"*) cat "$0.jobs" ;; *"/artifacts?"*) cat "$0.artifacts" ;; *) exit 1 ;; esac\n'


class GitHub:
    def __init__(self, project, workflow, folder):
        self.workflow = yaml.safe_load(workflow.read_text(encoding="utf-8"))
        self.artifacts = {}  # by run, then name
        self.listed = []  # as the API lists them
        self.summary = self.log = ""
        self.pages = None
        self._project, self._folder = project, folder
        self._run = 0
        self._gh = project.write(folder / "bin/gh", GH)
        self._gh.chmod(0o755)
        project.write(folder / "bin/repromatrix", f'#!/bin/sh\nexec "{sys.executable}" -m repromatrix "$@"').chmod(
            0o755
        )

    def night(self, offline=()):
        """Whether each job passed. A runner with a label in `offline` never answers, and the deadline passes."""
        self._run += 1
        self.artifacts[self._run], self.summary, self.log, self.pages = {}, "", "", None
        context = {"github.token": "token"}
        passed = {"plan": self._job("plan", context)}
        jobs = []
        for shard in json.loads(context["needs.plan.outputs.matrix"])["include"]:
            own = {**context, **{f"matrix.{key}": value for key, value in shard.items()}}
            name, answers = _filled(self.workflow["jobs"]["shard"]["name"], own), not {*offline} & {*shard["labels"]}
            jobs.append({"name": name, "status": "completed" if answers else "queued"})
            if answers:
                passed[name] = self._job("shard", own)
        self._gh.with_suffix(".jobs").write_text(json.dumps({"jobs": jobs}))
        self._gh.with_suffix(".artifacts").write_text(json.dumps({"artifacts": self.listed}))
        if offline:
            context["needs.plan.outputs.deadline"] = "0"
        return passed | {name: self._job(name, context) for name in ("publish", "verdict")}

    def _job(self, name, context):
        """Each job has a checkout and a temporary folder of its own."""
        job, home = self.workflow["jobs"][name], self._folder / f"job-{len(list(self._folder.iterdir()))}"
        for part in ("temp", "checkout"):
            (home / part).mkdir(parents=True)
        own, passed = {**context, "runner.temp": str(home / "temp")}, True
        for step in job["steps"]:
            condition = step.get("if", "")
            if condition.endswith(" != ''") and not own[condition.split()[0]]:
                continue
            if "uses" in step and (passed or condition == "always()"):
                self._act(step["uses"], {key: _filled(value, own) for key, value in step["with"].items()}, home)
            elif passed and step["name"] != "Install repromatrix":
                passed = self.script({**step, "env": {**job.get("env", {}), **step.get("env", {})}}, own, home)
        for key, value in job.get("outputs", {}).items() if passed else ():
            context[f"needs.{name}.outputs.{key}"] = _filled(value, own)
        return passed

    def script(self, step, context, home):
        files = {name: home / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        given = {name: _filled(value, context) for name, value in (self.workflow["env"] | step.get("env", {})).items()}
        environ = {**self._project.environ, **given, **files, "RUNNER_TEMP": home / "temp"}
        environ |= {"GITHUB_REPOSITORY": "owner/name", "GITHUB_RUN_ID": str(self._run), "GITHUB_REF_NAME": "main"}
        environ["PATH"] = f"{self._gh.parent}:{environ['PATH']}"
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=home / "checkout", env=environ, capture_output=True, text=True, timeout=300)
        self.log += done.stdout + done.stderr
        self.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        for line in files["GITHUB_OUTPUT"].read_text().splitlines():
            key, _, value = line.partition("=")
            context[f"steps.{step['id']}.outputs.{key}"] = value
        return done.returncode == 0

    def _act(self, action, inputs, home):
        action = action.partition("@")[0].removeprefix("actions/")
        if action == "checkout":
            shutil.copytree(self._project.folder, home / "checkout", dirs_exist_ok=True)
        elif action == "upload-artifact":
            self.artifacts[self._run][inputs["name"]] = inputs["path"]
            if inputs["name"] == "nightly-history":
                self.list_history(self._run)
        elif action == "download-artifact":
            for name, path in self.artifacts[int(inputs.get("run-id", self._run))].items():
                if Path(name).match(inputs.get("name") or inputs["pattern"]):
                    shutil.copytree(path, inputs["path"], dirs_exist_ok=True)
        else:
            assert action == "upload-pages-artifact"
            self.pages = Path(inputs["path"])

    def list_history(self, run, from_repository=REPOSITORY_ID):
        about = {
            "id": run,
            "head_branch": "main",
            "repository_id": REPOSITORY_ID,
            "head_repository_id": from_repository,
        }
        self.listed.append({"expired": False, "created_at": f"2026-01-{run:02}T00:00:00Z", "workflow_run": about})


def _filled(value, context):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], str(value))
