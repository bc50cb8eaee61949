"""What firmware shows, and how that is compared. One more output is one file and a row here."""

from rig.outputs.base import Output
from rig.outputs.card import CardOutput
from rig.outputs.display import DisplayOutput
from rig.outputs.pins import PinOutput
from rig.outputs.requests import Uploads
from rig.outputs.serial import SerialOutput

# The first that follows the page is the one that `Result.output` holds.
OUTPUTS: tuple[type[Output], ...] = (CardOutput, SerialOutput, DisplayOutput, PinOutput, Uploads)
