"""`nox -s matrix` runs matrix.yaml; `nox -l` lists a session for each cell."""

import repromatrix.sessions

repromatrix.sessions.register("matrix.yaml")
