"""The demo's home. The demo approves its own releases, so it must never touch any other."""

import shutil
from pathlib import Path

from pipeline.config.home import Home
from pipeline.config.starter import starter_policy, write_settings
from pipeline.errors import WardflowError

SOURCE = "private:hospital"
MAPPING = Path(__file__).parent / "mapping.yaml"
_FEWEST_STAYS_FOR_SYNTHESIS = 1000


def ensure_demo_home(path: Path, stays: int) -> None:
    home = Home(path)
    marker = home.simulated_marker
    if not marker.exists() and path.exists() and any(path.iterdir()):
        raise WardflowError(
            f"{path} is not a demo's home, and the demo approves whatever it releases. "
            "Give it a new folder with --home."
        )
    if not home.settings_file.exists():
        home.folder()
        marker.write_text("Everything here comes from a simulated hospital. No patient is real.\n")
        shutil.copyfile(MAPPING, path / MAPPING.name)
        names = ["readmission"] + ["readmission_synthetic"] * (stays >= _FEWEST_STAYS_FOR_SYNTHESIS)
        write_settings(
            home, "simulated", SOURCE, MAPPING.name, {n: starter_policy(n) for n in names}
        )
    settings = home.load_settings()
    sources = {dataset.source or settings.source for dataset in settings.datasets.values()}
    if sources != {SOURCE} or settings.ledger or settings.warehouse:
        raise WardflowError(
            f"{home.settings_file} now names databases other than the demo's own. "
            "Use `wardflow run` on it, or give the demo a new folder with --home."
        )
