# Memory that carries from task to task, with each task's reward.
job_name: carried
n_attempts: 1
n_concurrent_trials: 4
environment:
  type: docker
datasets:
  - name: terminal-bench
    version: "2.0"
agents:
  - import_path: hardwon.connect.harbor:Terminus
    model_name: anthropic/claude-sonnet-4-5
    kwargs:
      memory_model: anthropic:claude-haiku-4-5
      memory_store: jobs/carried.db
