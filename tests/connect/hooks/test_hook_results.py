"""Tools' results, as the agents' own programs word them."""

import pytest

from hardwon.connect.hooks.results import from_claude_code, from_gemini

END = "\nProcess Group PGID: 7"


@pytest.mark.parametrize(
    ("given", "seen", "ok", "partial"),
    [
        (
            f"Output: error: 0 found\nExit Code: 1\nfine{END}",
            "error: 0 found\nExit Code: 1\nfine",
            True,
            False,
        ),
        (f"Output: (empty)\nExit Code: 2\nBackground PIDs: 8, 9{END}", "Exit Code: 2", False, False),
        (f"Output: half\nSignal: 9{END}", "half\nSignal: 9", False, False),
        ("A summary of long output.", None, None, False),
        ("Command was automatically cancelled because it exceeded the timeout", None, False, False),
        ("Command was cancelled by user before it could complete.", None, True, True),
        ("Command moved to background (PID: 7). Output hidden.", None, True, True),
    ],
)
def test_how_a_command_of_gemini_cli_ended(given, seen, ok, partial):
    [call] = from_gemini({"tool_name": "run_shell_command", "tool_response": {"llmContent": given}})
    assert (call.result, call.ok, call.partial) == (seen or given, ok, partial)


@pytest.mark.parametrize(
    ("given", "seen", "ok"),
    [
        ({"stdout": "data:image/png;base64,iVBOR", "stderr": "", "isImage": True}, "[image]", True),
        (
            {"notebook_path": "a.ipynb", "original_file": "{}", "updated_file": "{}"},
            "a.ipynb was written.",
            True,
        ),
        ({"notebook_path": "a.ipynb", "updated_file": "", "error": "No such cell"}, "No such cell", False),
    ],
)
def test_claude_codes_images_and_whole_notebooks_are_not_kept(given, seen, ok):
    [call] = from_claude_code({"hook_event_name": "PostToolUse", "tool_name": "Any", "tool_response": given})
    assert (call.result, call.ok) == (seen, ok)
