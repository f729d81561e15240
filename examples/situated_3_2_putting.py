"""Hill et al., section 3.2: putting objects that were only lifted on a bed or a tray."""

from _script import Script

Script(__doc__).compare("room_put")
