"""Write the dashboards where Grafana's provisioning finds them, or into the folder given."""

import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from . import clusters, operations

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "grafana" / "dashboards"
for builder in (clusters.build(), operations.build()):
    board = builder.build()
    (folder / f"{board.uid}.json").write_text(JSONEncoder(indent=2, sort_keys=True).encode(board) + "\n")
