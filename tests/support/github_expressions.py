"""Evaluates as much of GitHub's expression language as our workflows use."""

import re

EXPRESSION = re.compile(r"\$\{\{ (.+?) \}\}")  # ${{ matrix.name }}
TOKEN = re.compile(r"'[^']*'|[\w.-]+(?:\([^)]*\))?|&&|\|\||[!=]=|!")
OPERATORS = {"&&": "and", "||": "or", "!": "not", "==": "==", "!=": "!="}
STATUS_FUNCTION = re.compile(r"(always|cancelled|success|failure)\(\)")


def evaluate(expression, context):
    """`context` holds the value of each name and call, such as "runner.temp". Any other is empty, as on GitHub."""

    def as_python(match):
        token = match[0]
        if token.startswith("'"):
            return token
        return f" {OPERATORS[token]} " if token in OPERATORS else repr(context.get(token, ""))

    return eval(TOKEN.sub(as_python, expression).strip())


def should_run(job_or_step, context, *, succeeded, cancelled=False):
    """Evaluate its `if`. One that calls no status function also needs everything before it to have succeeded."""
    condition = EXPRESSION.sub(r"\1", job_or_step.get("if", "success()"))
    if not STATUS_FUNCTION.search(condition):
        condition = f"success() && ({condition})"
    statuses = {"always()": True, "cancelled()": cancelled, "success()": succeeded and not cancelled}
    return bool(evaluate(condition, context | statuses))


def expand(value, context):
    return EXPRESSION.sub(lambda expression: str(evaluate(expression[1], context)), str(value))


def expand_all(values, context):
    return {key: expand(value, context) for key, value in values.items()}
