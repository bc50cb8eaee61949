"""An unattended run: the suite, the survey, sweeps and random search, into one folder a night."""

from rig.nightly.night import run_night

__all__ = ["run_night"]
