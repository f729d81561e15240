"""gSCAN paper, section 6.1: what each ablation does to the yellow squares and the novel direction."""

from _script import Script

script = Script(__doc__)
for name in ("gscan", "gscan_no_entreg", "gscan_no_erl", "gscan_no_nodeout"):
    scores = script.train(name)
    print(
        f"{name:18} B {scores['visual_easier']['accuracy']:.1%}  D {scores['situational_1']['accuracy']:.1%}"
    )
