"""Private. Runs inside a cell, on Python 3.8 or newer, with only the standard library and pytest.

`entry.py` loads it by path under another name, so every import in it is relative. The host imports only the types in
`wire` and `observed`. Nothing here logs, because the standard streams belong to the wire and to the repro.

    supervisor             one for each cell; it talks to the host
      zygote               has imported torch and pytest; its twin only pytest
        keeper -> job      a fork
      keeper -> job        a new interpreter

Off Linux there is no zygote and no keeper: see `system`.
"""

import os

PACKAGE = __name__
FOLDER = os.path.dirname(__file__)
ENTRY = os.path.join(FOLDER, "entry.py")
