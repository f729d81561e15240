"""Importing this lets gin's own functions read the bundled configs. Each of them starts by doing so.

It registers the zoo's components, and adds the bundled folders to gin's search path.
"""

import gin

from zoo import catalog
from zoo.config import bundled_folder

catalog.load()
gin.add_config_file_search_path(str(bundled_folder()))
gin.add_config_file_search_path(str(bundled_folder() / "parts"))
