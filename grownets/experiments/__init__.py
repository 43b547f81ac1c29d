"""`compare`: configs, baselines, the store of runs and the executors."""
