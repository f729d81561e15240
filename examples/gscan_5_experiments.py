"""gSCAN paper, section 5: the proposed model on splits A to H, beside the paper's row."""

from _script import Script

from zoo.reports.terminal import run_table

print(run_table(Script(__doc__).train("gscan"), quoted="gscan/proposed"))
