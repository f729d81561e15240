"""gSCAN paper, section 6.3: split G needs its example to be frequent, not to be one of many."""

from _script import Script

script = Script(__doc__)
conditions = {
    "one example, uniform batches": ["gscan"],
    "fifty examples, uniform batches": ["gscan", "data.generated.k = 50"],
    "one example, balanced batches": ["gscan_one_shot"],
}
for label, arguments in conditions.items():
    print(f"{label:32} G {script.train(*arguments)['adverb_1']['accuracy']:.1%}")
