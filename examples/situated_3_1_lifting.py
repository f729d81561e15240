"""Hill et al., section 3.1: lifting objects that were only found, or only lifted by their color."""

from _script import Script

Script(__doc__).compare("room_lift", "room_lift_by_color")
