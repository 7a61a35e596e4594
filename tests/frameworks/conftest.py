import os
from pathlib import Path

HERE = Path(__file__).parent
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [HERE.parents[1] / "src", HERE / "cases"]))
os.environ |= {"HF_HUB_OFFLINE": "1", "NO_ALBUMENTATIONS_UPDATE": "1", "GLOO_SOCKET_IFNAME": "lo"}
