"""How long a hook may take, in seconds. Each wait ends before the agent would kill the process."""

STORE_SECONDS = 10
ADVICE_SECONDS = 15
HOOK_SECONDS = 30
CHECK_SECONDS = 570
STOP_SECONDS = CHECK_SECONDS + HOOK_SECONDS
