"""Hill et al., Appendix D: double-size views, and an agent that stays visible behind its load."""

from _script import Script

Script(__doc__).compare(
    "grid_put_wide_fixed", "grid_put_wide_scrolling", "grid_put_fixed", "grid_put_visible_agent"
)
