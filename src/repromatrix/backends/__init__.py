"""Private. The places where cells run, and their one registry.

The registry names classes without importing them, so any part of the program may read it, on any system.
"""

AUTO = "auto"

# `auto` tries them in this order. Each class follows `protocol.Backend`.
BACKENDS = {
    "docker": "repromatrix.backends.docker.backend:DockerBackend",
    "apptainer": "repromatrix.backends.apptainer.backend:ApptainerBackend",
    "local": "repromatrix.backends.local.backend:LocalBackend",
}

# Why a backend cannot work on Windows or macOS.
ONLY_ON_LINUX = {
    "docker": "Docker Desktop cannot mount this system's Python environments into a Linux container",
    "apptainer": "Apptainer runs only on Linux",
}


def backend_choices() -> list[str]:
    """Return what the `backend` setting accepts."""
    return [AUTO, *BACKENDS]
