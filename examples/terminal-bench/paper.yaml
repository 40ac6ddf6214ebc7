# The setting of the Proactive Memory Agent (arXiv 2607.08716): a stronger model keeps the memory at every step.
# For its baseline, run baseline.yaml with the same temperature and max_turns.
# A long trial can reach the memory model's cap of tokens: raise it with HARDWON_TOKEN_CAP.
job_name: paper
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
      temperature: 0.7
      max_turns: 50
      memory_model: anthropic:claude-opus-4-6
      memory_preset: paper
