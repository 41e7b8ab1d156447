"""Rewrite docs/size.md. Runs are cached in benchmarks/.cache/size; delete it after a change."""

from joblib import Parallel, delayed, parallel_config

from benchmarks.pages import machine, rewrite
from benchmarks.size import boosters, contests, curves, timing


def run_all():
    jobs = [
        delayed(function)(contest, name, seed)
        for contest in curves.CONTESTS
        for method, function in curves.methods(contest).items()
        for seed in curves.seeds(method)
        for name in contests.SETS
    ]
    jobs += [delayed(boosters.booster_run)(*run) for run in boosters.RUNS]
    with parallel_config("loky", inner_max_num_threads=1):
        Parallel(n_jobs=-1, verbose=5)(jobs)


def main():
    run_all()
    sections = {
        "machine": machine("sklearn", "xgboost", "lightgbm", "catboost"),
        "leaves": contests.saving_table("leaves", "retraining"),
        "leaves-distilled": contests.saving_table("leaves", "distillation"),
        "boosters": contests.saving_table("boosters", "retraining"),
        "boosters-distilled": contests.saving_table("boosters", "distillation"),
        "forests": contests.saving_table("forests", "first k trees"),
        "lop": contests.lop_table(),
        "duels": contests.duel_table(),
        "costs": contests.cost_table(),
        "libraries": boosters.booster_table(),
        "timing": timing.timing_table(),
    }
    for marker, text in sections.items():
        rewrite("size.md", marker, text)
    contests.plot_all()


if __name__ == "__main__":
    main()
