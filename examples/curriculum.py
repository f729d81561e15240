"""Train on lifting, let putting join at a third of the run, and score each task alone."""

from _script import Script

scores = Script(__doc__).train(
    "grid_put_scrolling_guided",
    "world.grid.task = @task.curriculum",
    "task.curriculum.tasks = [@task.lift, @task.put_few]",
    "task.curriculum.starts = [0, 0.33]",
)
for split, found in scores.items():
    print(f"{split:14} {found['accuracy']:.1%}")
