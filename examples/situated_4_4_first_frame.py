"""Hill et al., section 4.4: a classifier of first frames against an agent that moves."""

from _script import Script

Script(__doc__).compare("room_classifier", "room_color_shape")
