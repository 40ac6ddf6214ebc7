# Terminus-2 as Harbor ships it. Keep the action model and its settings the same in every job that you compare.
job_name: baseline
n_attempts: 1
n_concurrent_trials: 4
environment:
  type: docker
datasets:
  - name: terminal-bench
    version: "2.0"
agents:
  - name: terminus-2
    model_name: anthropic/claude-sonnet-4-5
