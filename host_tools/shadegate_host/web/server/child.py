"""Heavy work in a process of its own: it holds up no answer, and its memory is given back."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from shadegate.errors import ShadegateError

_Result = TypeVar("_Result")


def in_child(work: Callable[[], _Result]) -> _Result:
    context = multiprocessing.get_context("spawn")
    answers, sending = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(work, sending), daemon=True)
    with answers:
        with sending:
            child.start()
        try:
            result, problem = answers.recv()
        except EOFError:
            raise ShadegateError("the work was cut short; see the server's log") from None
        finally:
            child.join()
    if problem:
        raise ShadegateError(problem)
    return result


def _answer(work: Callable[[], object], sending: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to answer
    try:
        sending.send((work(), None))
    except ShadegateError as error:
        sending.send((None, str(error)))
