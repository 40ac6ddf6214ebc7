# The same agent with memory. Every trial starts empty, and the memory model is called sparingly.
job_name: memory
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
      memory_model: anthropic:claude-haiku-4-5 # without this line, only the reminders that need no model
