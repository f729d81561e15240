"""Hill et al., section 4.3: a fixed view against one that scrolls with the agent."""

from _script import Script

Script(__doc__).compare("grid_put_fixed", "grid_put_scrolling_guided")
