"""Hill et al., section 4.1: does negation carry over to new words when more were negated?"""

from _script import Script

Script(__doc__).compare("room_negation", "room_negation_40", "room_negation_100")
