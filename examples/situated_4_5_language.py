"""Hill et al., section 4.5: collecting with and without language, by the paper's own measure."""

from _script import Script

Script(__doc__).compare("grid_collect", "grid_collect_no_language", metric="collected")
