"""Memory for tool-using agents. What this module exports is public, and everything else is private."""

import logging as _logging
from typing import TYPE_CHECKING

from hardwon.advisors import Advisor
from hardwon.aio import AsyncEpisode, AsyncMemory
from hardwon.config import Config
from hardwon.episode import Episode
from hardwon.errors import (
    ConfigError,
    EmbedderError,
    HardwonError,
    InvalidInputError,
    MissingExtraError,
    ModelError,
    NotFoundError,
    StoreError,
)
from hardwon.memory import Memory
from hardwon.models.protocol import Model, ModelReply, ModelRequest, Tool
from hardwon.models.scripted import ScriptedModel
from hardwon.records import (
    Candidate,
    EpisodeInfo,
    Fact,
    FactSource,
    Guidance,
    Hint,
    Hit,
    Image,
    Lesson,
    Situation,
    Step,
    StepSource,
    ToolCall,
)
from hardwon.search.embedders import Embedder
from hardwon.search.image_encoders import ImageEncoder
from hardwon.text.logs import escape_arguments as _escape_arguments

_logging.getLogger("hardwon").addFilter(_escape_arguments)

if TYPE_CHECKING:
    from hardwon.evaluation.api import evaluate
    from hardwon.evaluation.task import Task
else:

    def __getattr__(name):
        """An agent in production never evaluates, and so does not wait for that to load."""
        if name not in ("evaluate", "Task"):
            raise AttributeError(f"module 'hardwon' has no attribute {name!r}")
        from hardwon.evaluation import api

        return getattr(api, name)


__all__ = [
    "Advisor",
    "AsyncEpisode",
    "AsyncMemory",
    "Candidate",
    "Config",
    "ConfigError",
    "Embedder",
    "EmbedderError",
    "Episode",
    "EpisodeInfo",
    "Fact",
    "FactSource",
    "Guidance",
    "HardwonError",
    "Hint",
    "Hit",
    "Image",
    "ImageEncoder",
    "InvalidInputError",
    "Lesson",
    "Memory",
    "MissingExtraError",
    "Model",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "NotFoundError",
    "ScriptedModel",
    "Situation",
    "Step",
    "StepSource",
    "StoreError",
    "Task",
    "Tool",
    "ToolCall",
    "evaluate",
]
