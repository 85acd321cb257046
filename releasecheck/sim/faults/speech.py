"""Faults of speech models. Each answers HTTP 200."""

from functools import partial

from releasecheck.sim.fault import fault
from releasecheck.sim.state import State
from releasecheck.sim.work.job import Job
from releasecheck.sim.work.transcription import SECOND, hear, samples

WINDOW = 30 * SECOND

of_speech = partial(fault, kind="other workloads", when="work", workload="transcription")


@of_speech("transcribe-npu", profile="quick")
def speech_switched_off(state: State, job: Job) -> None:
    """The route answers `null`, as FastFlowLM's does without --asr 1."""
    job.reply = None


@of_speech("transcribe-npu", profile="quick")
def speech_empty(state: State, job: Job) -> None:
    """Every transcript is empty."""
    job.reply["text"] = ""


@of_speech("transcribe-npu-state")
def speech_previous_clip(state: State, job: Job) -> None:
    """Every clip but the first is decoded against the audio of the one before."""
    job.reply["text"] = hear(samples(job.previous or job))


@of_speech("transcribe-npu-lengths")
def speech_cut_short(state: State, job: Job) -> None:
    """A transcript ends after 50 characters, however long its clip is."""
    job.reply["text"] = job.reply["text"][:50]


@of_speech("transcribe-npu-long")
def speech_first_window(state: State, job: Job) -> None:
    """What follows the first 30 s of a clip is decoded against those 30 s again."""
    sound = samples(job)
    if len(sound) > WINDOW:
        job.reply["text"] = hear(sound[:WINDOW] * 2)
