"""gSCAN paper, section 6.4: answers longer than any seen in training."""

from _script import Script

for split, scores in Script(__doc__).train("gscan_length").items():
    print(f"{split:16} {scores['accuracy']:.1%} of {scores['episodes']:,}")
