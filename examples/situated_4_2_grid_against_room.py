"""Hill et al., section 4.2: the same two tasks in the grid and in the room."""

from _script import Script

Script(__doc__).compare("grid_color_shape", "room_color_shape", "grid_put_fixed", "room_put_few")
