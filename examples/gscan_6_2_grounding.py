"""gSCAN paper, section 6.2: how often the right object is attended to, and a picture of the attention."""

from _script import Script

import zoo
from zoo.experiments.base import Selection

script = Script(__doc__)
for split, scores in script.train("gscan").items():
    print(f"{split:16} grounding {scores['grounding']:.1%}")

clip = next(zoo.load(script.folder("gscan")).watch(Selection(), command="push a red square"))
clip.frames[0].save(picture := script.folder("gscan") / "attention.png")
print(f"the attention for 'push a red square' is in {picture}")
